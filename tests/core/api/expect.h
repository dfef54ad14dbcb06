/* A check for a rank of a launched job: a false one ends the process. */
#ifndef FEATURES_EXPECT_H
#define FEATURES_EXPECT_H

#include <ferry/ferry.h>

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) ((condition) ? (void)0 : disappoint(__FILE__, __LINE__, #condition))
#define EXPECT_OK(call) EXPECT((call) == FERRY_OK)

static inline _Noreturn void disappoint(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s is false; the last error is: %s\n", file, line, condition,
            ferry_last_error());
    _Exit(EXIT_FAILURE);
}

#endif
