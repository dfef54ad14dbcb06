/* For a test's steps that may fail, and hand their status up. */
#ifndef TESTS_TRY_H
#define TESTS_TRY_H

#include <ferry/ferry.h>

#define TRY(call)                           \
    do {                                    \
        const ferry_status tried_ = (call); \
        if (tried_ != FERRY_OK)             \
            return tried_;                  \
    } while (0)

#endif
