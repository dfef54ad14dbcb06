/* One rank's start-up, driven as ferry_init() drives it but with no world behind it. */
#include "attempt.h"

#include "boot/boot.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned char pattern(int rank, size_t bytes, size_t at)
{
    return (unsigned char)((size_t)rank * 37 + bytes % 251 + at + at / 256);
}

static ferry_status gather_and_check(ferry_boot *boot, size_t bytes)
{
    unsigned char *mine = malloc(bytes);
    unsigned char *all = calloc((size_t)boot->size, bytes);
    for (size_t at = 0; at < bytes; at++)
        mine[at] = pattern(boot->rank, bytes, at);
    const ferry_status status = boot->allgather(boot, mine, all, bytes);
    for (size_t at = 0; status == FERRY_OK && at < (size_t)boot->size * bytes; at++)
        if (all[at] != pattern((int)(at / bytes), bytes, at % bytes))
            abort();
    free(mine);
    free(all);
    return status;
}

static ferry_status start_once(attempt *rank, settings *all, plugin_list *plugins,
                               const logger *log)
{
    ferry_boot boot;
    TRY(boot_open(&rank->options, all, plugins, NULL, log, &boot));
    rank->timeout = boot.timeout;
    if (rank->dies)
        raise(SIGKILL);
    if (rank->stalls)
        pause();
    ferry_status status = rank->quits ? FERRY_OK : gather_and_check(&boot, 1);
    for (size_t bytes = 16; bytes <= rank->longest && status == FERRY_OK; bytes *= 16)
        status = gather_and_check(&boot, bytes);
    if (boot.close)
        boot.close(&boot);
    return status;
}

void attempt_run(attempt *rank)
{
    const logger log = {FERRY_LOG_ERROR, -1};
    settings *all = NULL;
    plugin_list *plugins = NULL;
    if (settings_load(rank->options.settings, &all) != FERRY_OK ||
        plugin_list_create(all, &log, NULL, &plugins) != FERRY_OK)
        abort();
    int made = 0;
    do
        rank->status = start_once(rank, all, plugins, &log);
    while (rank->status == FERRY_OK && ++made < rank->worlds);
    snprintf(rank->error, sizeof rank->error, "%s", ferry_last_error());
    plugin_list_free(plugins);
    settings_free(all);
}

attempt *attempt_fork(attempt plan, ...)
{
    attempt *rank =
        mmap(NULL, sizeof *rank, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(rank != MAP_FAILED);
    *rank = plan;
    fflush(NULL);
    const pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid > 0) {
        rank->pid = pid;
        return rank;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    va_list variables;
    va_start(variables, plan);
    for (char *variable; (variable = va_arg(variables, char *));)
        putenv(variable);
    va_end(variables);
    attempt_run(rank);
    exit(0);
}

void attempt_expect(attempt *rank, ferry_status status, const char *text)
{
    if (rank->pid) {
        int ending = -1;
        assert_int_equal(waitpid(rank->pid, &ending, 0), rank->pid);
        assert_int_equal(ending, 0);
    }
    if (rank->status != status || !strstr(rank->error, text))
        fail_msg("got %s '%s', not %s '%s'", ferry_status_name(rank->status), rank->error,
                 ferry_status_name(status), text);
}

void attempt_kill(attempt *rank)
{
    kill(rank->pid, SIGKILL);
    assert_int_equal(waitpid(rank->pid, NULL, 0), rank->pid);
}
