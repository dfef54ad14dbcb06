/* Keeps UCX's log off the standard output, where it goes by default. */
#ifndef UCX_CHATTER_H
#define UCX_CHATTER_H

#include <ferry/plugin.h>

/* What UCX says on this thread between chatter_begin() and chatter_end(). */
typedef struct chatter {
    struct chatter *outer;
    const ferry_instance *instance;
    ferry_log_level level;
    char first_error[256]; /* " (what it said)" or "": often the only place that has the cause */
    bool lacks_memory;     /* an error said so */
} chatter;

/* From the first call on, UCX's log goes to the standard error, unless UCX_LOG_FILE names a place.
 * Between these two it goes to Ferry's instead, with its warnings at `level`. */
void chatter_begin(chatter *heard, const ferry_instance *instance, ferry_log_level level);
void chatter_end(void);

#endif
