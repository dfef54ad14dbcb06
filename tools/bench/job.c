/* Runs a subcommand of this program again, through `ferry run`. */
#include "bench/job.h"

#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARK "FERRY_RUN_MEASURING"
#define LINE_MARK "ferry measured: "

bool job_has_parent(void)
{
    return getenv(MARK) != NULL;
}

bool job_is_running(void)
{
    int size = 1;
    /* A launcher whose variables are wrong is for ferry_init() to explain. */
    return job_has_parent() || ferry_launcher_ranks(NULL, &size, NULL) != FERRY_OK || size > 1;
}

bool job_defies(int ranks)
{
    int size = 1;
    if (job_has_parent() || ferry_launcher_ranks(NULL, &size, NULL) != FERRY_OK || size == 1 ||
        size == ranks)
        return false;
    (void)command_misuse("-n asks for %d ranks, but the launcher has started %d", ranks, size);
    return true;
}

static _Noreturn void become_launcher(int ranks, const char *backend, char *const *argv)
{
    char program[PATH_MAX] = {0};
    char count[16];
    size_t given = 0;
    while (argv[given])
        given++;
    const char **const words = calloc(given + 8, sizeof *words);
    if (words && readlink("/proc/self/exe", program, sizeof program - 1) > 0 &&
        setenv(MARK, "1", 1) == 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0) {
        (void)snprintf(count, sizeof count, "%d", ranks);
        const char *const start[] = {program, "run", "-n", count, "--backend", backend};
        const size_t used = backend ? 6 : 4;
        memcpy(words, start, used * sizeof *words);
        words[used] = program;
        memcpy(words + used + 1, argv, given * sizeof *words);
        (void)execv(program, (char *const *)words);
    }
    _exit(command_fail("cannot start the ranks: %s", strerror(errno)));
}

bool job_start(job *self, int ranks, const char *backend, char *const *argv)
{
    int ends[2];
    (void)fflush(NULL);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return !command_fail("cannot make a pipe: %s", strerror(errno));
    self->output = fdopen(ends[0], "r");
    self->pid = self->output ? fork() : -1;
    if (self->pid < 0)
        return !command_fail("cannot start the ranks: %s", strerror(errno));
    if (self->pid == 0) {
        (void)dup2(ends[1], STDOUT_FILENO);
        become_launcher(ranks, backend, argv);
    }
    (void)close(ends[1]);
    return true;
}

bool job_finish(job *self)
{
    int status = -1;
    (void)fclose(self->output);
    while (waitpid(self->pid, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0; /* or else `ferry run` has said why */
}

void job_tell_parent(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fputs(LINE_MARK, stdout);
    (void)vprintf(format, arguments);
    (void)putchar('\n');
    (void)fflush(stdout);
    va_end(arguments);
}

const char *job_read(job *self)
{
    while (fgets(self->line, sizeof self->line, self->output)) {
        if (strncmp(self->line, LINE_MARK, strlen(LINE_MARK)) == 0)
            return self->line + strlen(LINE_MARK);
        (void)fputs(self->line, stderr);
    }
    return NULL;
}

typedef struct {
    int (*body)(ferry_comm *, void *);
    void *arg;
} thread_job;

static int run_on_own_core(ferry_comm *world, void *given)
{
    const thread_job *const work = given;
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) >= ferry_size(world)) {
        int seen = 0;
        for (size_t core = 0; core < CPU_SETSIZE; core++)
            if (CPU_ISSET(core, &cores) && seen++ != ferry_rank(world))
                CPU_CLR(core, &cores);
        (void)sched_setaffinity(0, sizeof cores, &cores);
    }
    return work->body(world, work->arg);
}

ferry_status job_run_threads(int ranks, int (*body)(ferry_comm *, void *), void *arg)
{
    return ferry_run_threads(ranks, NULL, run_on_own_core, &(thread_job){body, arg});
}

void job_show_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("\r\033[K", stderr);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
}
