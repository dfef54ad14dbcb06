/* Turns this process into a rank's program, which may have to load Ferry's MPI library. */
#include "command.h"
#include "exec/exec.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Adds an item to a list in a variable, in front or behind. */
static bool add_item(const char *name, const char *item, bool in_front)
{
    const char *const old = getenv(name);
    char *list = NULL;
    if (!old || !*old)
        return setenv(name, item, 1) == 0;
    if (asprintf(&list, "%s:%s", in_front ? item : old, in_front ? old : item) < 0)
        return false;
    const bool is_set = setenv(name, list, 1) == 0;
    free(list);
    return is_set;
}

/* preload/CMakeLists.txt says what these do. The user's own come first, as a profiler's must. */
static bool preload(void)
{
    static const char *const names[] = {"ferry-as-libmpi.so.12", "ferry-as-libmpich.so.12",
                                        "ferry-as-libmpi.so"};
    char folder[PATH_MAX];
    if (!command_find("lib/ferry-preload", folder))
        return true;
    /* LD_PRELOAD cannot hold a space, but the search path can. */
    const bool is_searched = strchr(folder, ' ');
    bool good = !is_searched || add_item("LD_LIBRARY_PATH", folder, true);
    for (size_t i = 0; good && i < sizeof names / sizeof *names; i++) {
        char path[PATH_MAX + 32];
        (void)snprintf(path, sizeof path, "%s/%s", folder, names[i]);
        good = add_item("LD_PRELOAD", is_searched ? names[i] : path, false);
    }
    /* AddressSanitizer refuses to follow any library, though none of these has a malloc(). */
    return good && add_item("ASAN_OPTIONS", "verify_asan_link_order=0", true);
}

static bool redirect_mpi(void)
{
    char library[PATH_MAX];
    if (!command_find("lib/ferry-mpi/libmpi.so.12", library))
        return true;
    *strrchr(library, '/') = '\0';
    return add_item("LD_LIBRARY_PATH", library, true) && preload();
}

bool program_prepare(const program *wanted)
{
    char folder[PATH_MAX];
    if (wanted->folder && (chdir(wanted->folder) != 0 || !getcwd(folder, sizeof folder) ||
                           setenv("PWD", folder, 1) != 0))
        return false;
    for (size_t i = 0; i < wanted->variable_count; i++)
        if (putenv(wanted->variables[i]) != 0)
            return false;
    return !wanted->loads_mpi || redirect_mpi();
}

void program_execute(const program *wanted)
{
    const char *const name = wanted->command[0];
    char path[NAME_MAX + 3];
    (void)execvp(name, wanted->command);
    /* Open MPI's mpiexec looks in the current folder too, and scripts rely on it. */
    if (errno == ENOENT && wanted->loads_mpi && !strchr(name, '/') &&
        snprintf(path, sizeof path, "./%s", name) < (int)sizeof path)
        (void)execvp(path, wanted->command);
}

int program_explain(const program *wanted, int cause)
{
    const char *const name = wanted->command[0];
    if (wanted->folder)
        (void)command_fail("cannot run '%s' in the folder %s: %s", name, wanted->folder,
                           strerror(cause));
    else if (cause == ENOENT && !wanted->loads_mpi && !strchr(name, '/') && access(name, X_OK) == 0)
        (void)command_fail("cannot run '%s': it is not on PATH; write ./%s", name, name);
    else
        (void)command_fail("cannot run '%s': %s", name, strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
