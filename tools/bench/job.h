/* Runs a subcommand of this program again, as the ranks of a job. */
#ifndef TOOLS_BENCH_JOB_H
#define TOOLS_BENCH_JOB_H

#include <ferry/ferry.h>

#include <stdio.h>
#include <sys/types.h>

typedef struct {
    FILE *output;
    pid_t pid;
    char line[256];
} job;

/* Whether this process is one of several ranks already, or is a job's only one. */
bool job_is_running(void);
/* Whether it is that because of job_start(), whose caller reads its output. */
bool job_has_parent(void);

/* Whether a launcher has started other ranks than the `ranks` that -n asks for, which it then says.
 */
bool job_defies(int ranks);

/* `argv` is the subcommand's; `backend` may be NULL. Both say why if they return false. */
bool job_start(job *self, int ranks, const char *backend, char *const *argv);
bool job_finish(job *self);

/* A transport may write to the standard output too, so the lines for the parent are marked. Reading
 * gives the next of those, with its newline, and passes any others on to stderr. */
void job_tell_parent(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *job_read(job *self);

/* As ferry_run_threads(), with each thread on a core of its own if there are enough. */
ferry_status job_run_threads(int ranks, int (*body)(ferry_comm *, void *), void *arg);

/* A line on stderr, if that is a terminal, which the next one replaces. "" clears it. */
void job_show_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
