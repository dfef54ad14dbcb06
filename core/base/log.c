/* Log lines on stderr, each in one write so that those of different ranks never mix. */
#include "base/log.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

void log_write_from(const logger *log, ferry_log_level level, const char *from, const char *format,
                    va_list arguments)
{
    static const char *const names[] = {"error", "warning", "info", "debug"};
    if (level > log->level)
        return;

    const int saved_errno = errno;
    char bytes[2048];
    text line = text_in(bytes, sizeof bytes);
    text_add(&line, "ferry");
    if (log->rank >= 0)
        text_add(&line, "[%d]", log->rank);
    text_add(&line, " %s: ", names[level]);
    if (from)
        text_add(&line, "%s: ", from);
    text_add_list(&line, format, arguments);
    bytes[line.length] = '\n';
    while (write(STDERR_FILENO, bytes, line.length + 1) < 0 && errno == EINTR) {
    }
    errno = saved_errno;
}

void log_write(const logger *log, ferry_log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_write_from(log, level, NULL, format, arguments);
    va_end(arguments);
}
