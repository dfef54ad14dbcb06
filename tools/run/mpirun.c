/* Hands a job over to the launcher of the MPI library that the mpi plugin was built for. */
#include "command.h"
#include "run/run.h"

#include <ferry/ferry.h>

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The plugin's builds lie beside it as mpi-NAME.so, and distributions that ship several MPIs call
 * their launchers mpirun.NAME. For an MPI that is not the system's, a link of that name lies there
 * too. */
static const char *const libraries[] = {"openmpi", "mpich", "abi"};

typedef struct {
    char folder[PATH_MAX]; /* the plugin's, or "" */
    char library[32];      /* the mpi.library setting */
    char problem[1024];
} survey;

static const char *backend_list(void)
{
    const char *list = getenv("FERRY_BACKEND");
    return list ? list : "";
}

bool mpirun_is_needed(void)
{
    static const char separators[] = ", \t";
    for (const char *name = backend_list(); *name; name += strspn(name, separators)) {
        const size_t length = strcspn(name, separators);
        if (length == strlen("mpi") && strncasecmp(name, "mpi", length) == 0)
            return true;
        name += length;
    }
    return false;
}

static void note_plugin(const ferry_plugin_info *plugin, void *arg)
{
    survey *found = arg;
    if (strcmp(plugin->name, "mpi") != 0)
        return;
    const char *slash = plugin->path ? strrchr(plugin->path, '/') : NULL;
    if (slash)
        (void)snprintf(found->folder, sizeof found->folder, "%.*s", (int)(slash - plugin->path),
                       plugin->path);
    else if (plugin->problem)
        (void)snprintf(found->problem, sizeof found->problem, "%s", plugin->problem);
}

static void note_setting(const ferry_setting_info *setting, void *arg)
{
    survey *found = arg;
    if (strcmp(setting->name, "mpi.library") == 0)
        (void)snprintf(found->library, sizeof found->library, "%s", setting->value);
}

static bool is_wanted(const survey *found, const char *library)
{
    char build[PATH_MAX + 32];
    (void)snprintf(build, sizeof build, "%s/mpi-%s.so", found->folder, library);
    if (found->library[0] && strcasecmp(found->library, "auto") != 0)
        return strcasecmp(found->library, library) == 0;
    return access(build, R_OK) == 0;
}

/* Open MPI takes its options from the environment too, which other launchers ignore. So one command
 * line serves all. The user's own values stay. */
static void prepare_environment(const job *wanted)
{
    static const char *const inherited[] = {"FERRY_RANK",       "FERRY_SIZE", "FERRY_LOCAL_RANK",
                                            "FERRY_RENDEZVOUS", "FERRY_RUN",  "FERRY_RUN_ABORTS",
                                            "FERRY_APPNUM"};
    for (size_t i = 0; i < sizeof inherited / sizeof *inherited; i++)
        (void)unsetenv(inherited[i]);
    other_mpi_allow();
    (void)setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", 0);
    (void)setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 0);
    if (geteuid() == 0) {
        (void)setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 0);
        (void)setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 0);
    }
    if (!wanted->binds) {
        (void)setenv("OMPI_MCA_hwloc_base_binding_policy", "none", 0);
        (void)setenv("PRTE_MCA_hwloc_default_binding_policy", "none", 0);
    }
}

/* What a part adds to the command line, beside the user's own words. */
typedef struct {
    char ranks[24], number[32], ferry[PATH_MAX];
} part_words;

/* The options of launchers differ, and `ferry exec` does without them. */
static const char **add_part(const char **next, const job *wanted, int index, part_words *own)
{
    const program *const part = &wanted->parts[index].program;
    (void)snprintf(own->ranks, sizeof own->ranks, "%ld", wanted->parts[index].ranks);
    (void)snprintf(own->number, sizeof own->number, "--env=FERRY_APPNUM=%d", index);
    *next++ = "-n";
    *next++ = own->ranks;
    if (part->loads_mpi) {
        (void)command_find("bin/ferry", own->ferry);
        *next++ = own->ferry;
        *next++ = "exec";
        *next++ = own->number;
        for (size_t i = 0; i < part->variable_count; i++) {
            *next++ = "--env";
            *next++ = part->variables[i];
        }
        if (part->folder) {
            *next++ = "--wdir";
            *next++ = part->folder;
        }
    }
    for (char *const *word = part->command; *word; word++)
        *next++ = *word;
    return next;
}

/* Returns only if it fails, with errno set. */
static void become(const char *launcher, const job *wanted)
{
    enum { MOST_WORDS_ADDED = 8 };
    size_t words = 1;
    for (const job_part *part = wanted->parts; part < wanted->parts + wanted->part_count; part++) {
        words += MOST_WORDS_ADDED + 2 * part->program.variable_count;
        for (char *const *word = part->program.command; *word; word++)
            words++;
    }
    const char **const line = (const char **)calloc(words, sizeof *line);
    part_words *const own = calloc((size_t)wanted->part_count, sizeof *own);
    if (line && own) {
        const char **next = line;
        for (int i = 0; i < wanted->part_count; i++) {
            *next++ = i == 0 ? launcher : ":";
            next = add_part(next, wanted, i, &own[i]);
        }
        (void)execvp(launcher, (char *const *)line);
    }
    const int cause = errno;
    free(own);
    free((void *)line);
    errno = cause;
}

/* Returns only if the library's launcher is not to be found. */
static void become_launcher_of(const char *library, const survey *found, const job *wanted)
{
    char link[PATH_MAX + 32];
    char target[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "%s/mpirun.%s", found->folder, library);
    /* A launcher finds its helpers by its own name, so it is not run through the link. */
    if (readlink(link, target, sizeof target - 1) > 0)
        become(target, wanted);
    become(strrchr(link, '/') + 1, wanted);
}

int mpirun_hand_over(const job *wanted)
{
    for (char **word = wanted->parts->program.command; *word; word++)
        if (strcmp(*word, ":") == 0)
            return command_misuse("mpirun would take the argument ':' for the start of a second "
                                  "program; pass it through a script");
    prepare_environment(wanted);
    const char *chosen = wanted->mpirun ? wanted->mpirun : getenv("FERRY_MPIRUN");
    if (!chosen || !*chosen) {
        survey found = {0};
        if (ferry_list_plugins(NULL, note_plugin, &found) != FERRY_OK ||
            ferry_list_settings(NULL, note_setting, &found) != FERRY_OK)
            return command_fail("%s", ferry_last_error());
        if (!found.folder[0])
            return command_fail("there is no mpi plugin: %s", found.problem);
        for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
            if (is_wanted(&found, libraries[i]))
                become_launcher_of(libraries[i], &found, wanted);
        chosen = "mpirun";
    }
    become(chosen, wanted);
    const int cause = errno;
    (void)command_fail("cannot run MPI's launcher '%s': %s; install it, or name it with --mpirun",
                       chosen, strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
