/* One rank's start-up, driven as ferry_init() drives it but with no world behind it. */
#ifndef TESTS_BOOT_ATTEMPT_H
#define TESTS_BOOT_ATTEMPT_H

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/types.h>

#include <cmocka.h>

typedef struct {
    ferry_options options;
    int worlds;      /* start-ups in a row; 0 means 1 */
    size_t longest;  /* each has allgathers of 1 byte, 16 times as many and so on, up to this */
    bool quits;      /* closes at once instead */
    bool dies;       /* is killed at once instead */
    bool stalls;     /* sleeps for ever instead */
    pid_t pid;       /* of its process, if it has one */
    int64_t timeout; /* the one that the start-up had */
    ferry_status status;
    char error[ERROR_TEXT_BYTES];
} attempt;

/* Runs in the calling thread, and aborts if an allgather gives wrong bytes. */
void attempt_run(attempt *rank);

/* Runs in a child, with these "NAME=value" set; the list ends with NULL. */
attempt *attempt_fork(attempt plan, ...);

/* Waits for its child, if any, and asserts the outcome. `text` is part of the error. */
void attempt_expect(attempt *rank, ferry_status status, const char *text);
void attempt_kill(attempt *rank);

#endif
