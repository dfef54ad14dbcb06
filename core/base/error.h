/* Each thread's last failure, as a sentence. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/inline.h"

#include <ferry/plugin.h>

enum { ERROR_TEXT_BYTES = 1024 };

/* Each records a sentence and returns `status`. The arguments may include ferry_last_error(). */
RARE ferry_status error_set(ferry_status status, const char *format, ...) FERRY_PRINTF(2);
/* Sets what a plugin's refusal will say if it gives no reason of its own. */
void error_preset(const char *sentence);
/* Appends errno's meaning. Running out of memory or descriptors is always FERRY_ERR_RESOURCE. */
RARE ferry_status error_system(ferry_status status, const char *format, ...) FERRY_PRINTF(2);
/* Whether that is what an errno means. */
bool error_is_shortage(int cause);

/* A copy of the last error, for work that may fail on its way and still succeed. */
typedef struct {
    char text[ERROR_TEXT_BYTES];
} saved_error;

void error_save(saved_error *saved);
/* Puts it back if `status` is FERRY_OK, and returns `status`. */
ferry_status error_restore(const saved_error *saved, ferry_status status);

/* Says that there was no memory for `what`. */
static inline ferry_status error_memory(const char *what)
{
    (void)error_set(FERRY_ERR_RESOURCE, "out of memory for %s", what);
    return FERRY_ERR_RESOURCE;
}

/* Returns from the calling function unless `expression` is FERRY_OK. */
#define TRY(expression)                           \
    do {                                          \
        const ferry_status tried_ = (expression); \
        if (UNLIKELY(tried_ != FERRY_OK))         \
            return tried_;                        \
    } while (0)

#endif
