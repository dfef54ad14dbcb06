/* Runs a function on thread ranks, which may be on simulated hosts. */
#ifndef TESTS_COLLECTIVES_JOB_H
#define TESTS_COLLECTIVES_JOB_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ferry/ferry.h>

#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* `hosts` has a letter for each rank, which names its host. The transport is `socket` unless the
 * settings say otherwise. The test fails if an EXPECT did. */
void run_job(const char *hosts, const char *lines, void (*body)(ferry_comm *comm));

/* cmocka's assertions are for the main thread alone. */
void note_failure(ferry_comm *comm, const char *condition, int line);
#define EXPECT(condition) ((condition) ? (void)0 : note_failure(comm, #condition, __LINE__))
#define EXPECT_OK(call) EXPECT((call) == FERRY_OK)
#define EXPECT_ERROR(call, status, words) \
    EXPECT((call) == (status) && strstr(ferry_last_error(), words))

#endif
