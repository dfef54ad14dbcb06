/* The handler of UCX's log. UCX has one a process, so its state is by thread. */
#include "chatter.h"

#include "ports.h"
#include "shortage.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/debug/log_def.h>

/* In the other models its first use allocates, and ends the process if that fails. */
static _Thread_local chatter *listener __attribute__((tls_model("initial-exec")));
static bool has_log_file;

static void hear_error(const char *text)
{
    if (listener && !listener->first_error[0])
        (void)snprintf(listener->first_error, sizeof listener->first_error, " (%.250s)", text);
    if (listener && (strstr(text, strerror(ENOMEM)) || strcasestr(text, "failed to allocate")))
        listener->lacks_memory = true;
    if (strstr(text, "allocate memory pool"))
        shortage_note(OF_MEMORY);
    if (strstr(text, strerror(EMFILE)) || strstr(text, "max open files")) {
        shortage_note(OF_DESCRIPTORS);
        if (strstr(text, "accept"))
            ports_release_all();
    }
}

__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
hear(const char *file, unsigned line, const char *function, ucs_log_level_t level,
     const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    char text[1024];
    (void)vsnprintf(text, sizeof text, format, arguments);

    const bool is_error = level <= UCS_LOG_LEVEL_ERROR;
    if (is_error)
        hear_error(text);
    if (has_log_file)
        return UCS_LOG_FUNC_RC_CONTINUE;

    /* Ferry adjusts transports that may not be in use, which UCX 1.13 warns of. */
    const bool is_noise = strstr(text, "invalid configuration") == text;
    /* UCX says more than warnings only where the user asked it to, so none of that is held back. */
    if (listener && level <= UCS_LOG_LEVEL_WARN)
        listener->instance->core->log(listener->instance,
                                      is_error || is_noise ? FERRY_LOG_DEBUG : listener->level,
                                      "%s", text);
    else
        (void)fprintf(stderr, "UCX: %s\n", text);
    return UCS_LOG_FUNC_RC_STOP;
}

static void install(void)
{
    const char *log_file = getenv("UCX_LOG_FILE");
    has_log_file = log_file && log_file[0];
    ucs_log_push_handler(hear);
}

void chatter_begin(chatter *heard, const ferry_instance *instance, ferry_log_level level)
{
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install);
    *heard = (chatter){.instance = instance, .level = level, .outer = listener};
    listener = heard;
}

void chatter_end(void)
{
    listener = listener->outer;
}
