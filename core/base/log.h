/* Log lines on stderr. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include <ferry/plugin.h>

#include <stdarg.h>

typedef struct {
    ferry_log_level level; /* the last level that is written */
    int rank;              /* -1 until it is known */
} logger;

void log_write(const logger *log, ferry_log_level level, const char *format, ...) FERRY_PRINTF(3);
/* `from` names a plugin, or is NULL. */
void log_write_from(const logger *log, ferry_log_level level, const char *from, const char *format,
                    va_list arguments) __attribute__((format(printf, 4, 0)));

#endif
