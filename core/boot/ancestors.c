/* Walks up the process tree, and reads the variables that each process there was started with. */
#include "boot/launcher.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *open_file(pid_t pid, const char *name)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

/* The line is "PID (NAME) STATE PARENT ...", and the name may hold any character. */
static bool read_status(ancestor *process)
{
    char line[128] = "";
    FILE *const file = open_file(process->pid, "stat");
    if (!file)
        return false;
    const bool has_line = fread(line, 1, sizeof line - 1, file) > 0;
    (void)fclose(file);
    const char *const name_end = strrchr(line, ')');
    if (!has_line || !name_end || strlen(name_end) < strlen(") S "))
        return false;
    process->is_slurm_step = strstr(line, " (slurmstepd") != NULL;
    process->parent = (pid_t)strtol(name_end + strlen(") S "), NULL, 10);
    return true;
}

void ancestor_close(ancestor *process)
{
    if (process->variables)
        (void)fclose(process->variables);
    process->variables = NULL;
}

bool ancestor_next(ancestor *process)
{
    ancestor_close(process);
    for (process->pid = process->pid ? process->parent : getppid();
         process->pid > 0 && read_status(process); process->pid = process->parent) {
        /* Slurm's daemon gets a task's variables by message, and has none of them itself. */
        if (process->is_slurm_step)
            return true;
        process->variables = open_file(process->pid, "environ");
        if (process->variables && fgetc(process->variables) > 0)
            return true;
        ancestor_close(process);
    }
    return false;
}

bool ancestor_shares(const ancestor *process, const char *name)
{
    const char *const own = getenv(name);
    if (!own || !process->variables)
        return false;
    const size_t length = strlen(name);
    char *entry = NULL;
    size_t capacity = 0;
    bool shares = false;
    rewind(process->variables);
    while (!shares && getdelim(&entry, &capacity, '\0', process->variables) > 0)
        shares = strncmp(entry, name, length) == 0 && entry[length] == '=' &&
                 strcmp(entry + length + 1, own) == 0;
    free(entry);
    return shares;
}
