/* Runs a test's body in forked ranks, which find each other through memory that they share. */
#ifndef GUEST_RANKS_H
#define GUEST_RANKS_H

#include <ferry/ferry.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* For use in a rank, where cmocka's own checks cannot report. A false one ends the process. */
#define CHECK(condition) ((condition) ? (void)0 : rank_fail(__FILE__, __LINE__, #condition))
#define CHECK_OK(call) CHECK((call) == FERRY_OK)
_Noreturn void rank_fail(const char *file, int line, const char *condition);

/* Whether every rank was ended by that signal or, if it is 0, returned from `body`. */
bool ranks_end_by(int signal, int ranks, void (*body)(int rank));

/* A cmocka test that passes if every rank returns from `body`. */
#define IN_RANKS(ranks, body)                                                 \
    {                                                                         \
        .name = #body, .test_func = ranks_test, .initial_state = &(ranks_job) \
        {                                                                     \
            ranks, body                                                       \
        }                                                                     \
    }

typedef struct {
    int ranks;
    void (*body)(int rank);
} ranks_job;
void ranks_test(void **job);

/* The rest is for a rank. */

/* Options that make a world of all the ranks. */
ferry_options ranks_options(const char *settings);
ferry_comm *ranks_join(const char *settings);
/* Does not involve Ferry. */
void ranks_meet(void);

/* Passes short and long messages and reductions, and checks them. */
void exercise(ferry_comm *comm);
bool error_says(const char *text);

#endif
