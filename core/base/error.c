/* Each thread's last failure, and the names of the statuses. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_TEXT_BYTES];

ferry_status error_set(ferry_status status, const char *format, ...)
{
    char text[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, strlen(text) + 1);
    return status;
}

void error_preset(const char *sentence)
{
    memcpy(last_error, sentence, strlen(sentence) + 1);
}

bool error_is_shortage(int cause)
{
    return cause == ENOMEM || cause == EMFILE || cause == ENFILE || cause == ENOBUFS;
}

ferry_status error_system(ferry_status status, const char *format, ...)
{
    const int cause = errno;
    char text[ERROR_TEXT_BYTES];
    char meaning[128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (error_is_shortage(cause))
        status = FERRY_ERR_RESOURCE;
    return error_set(status, "%s: %s", text, strerror_r(cause, meaning, sizeof meaning));
}

void error_save(saved_error *saved)
{
    memcpy(saved->text, last_error, strlen(last_error) + 1);
}

ferry_status error_restore(const saved_error *saved, ferry_status status)
{
    return status == FERRY_OK ? error_set(status, "%s", saved->text) : status;
}

const char *ferry_last_error(void)
{
    return last_error;
}

const char *ferry_status_name(ferry_status status)
{
#define NAMED(constant) [constant] = #constant
    static const char *const names[] = {
        NAMED(FERRY_OK),           NAMED(FERRY_AGAIN),         NAMED(FERRY_ERR_ARGUMENT),
        NAMED(FERRY_ERR_CONFIG),   NAMED(FERRY_ERR_PLUGIN),    NAMED(FERRY_ERR_UNSUPPORTED),
        NAMED(FERRY_ERR_RESOURCE), NAMED(FERRY_ERR_TRUNCATED), NAMED(FERRY_ERR_MISMATCH),
        NAMED(FERRY_ERR_TIMEOUT),  NAMED(FERRY_ERR_PEER_LOST), NAMED(FERRY_ERR_ABORTED),
        NAMED(FERRY_ERR_TRANSPORT)};
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "not a ferry_status";
}
