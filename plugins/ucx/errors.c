/* Turns UCX's errors into Ferry's, and forwards UCX's log. */
#include "transport.h"

#include <stdarg.h>
#include <stdlib.h>
#include <ucs/debug/log_def.h>

#define DEFERRAL (500 * MILLISECOND)

/* UCX has one log a process, so this is by thread. In the other models its first use allocates,
 * and ends the process if that fails. */
static _Thread_local log_scope *innermost __attribute__((tls_model("initial-exec")));
static bool has_log_file;

__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
forward(const char *file, unsigned line, const char *function, ucs_log_level_t level,
        const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    char text[1024];
    (void)vsnprintf(text, sizeof text, format, arguments);
    log_scope *const scope = innermost;
    const bool is_error = level <= UCS_LOG_LEVEL_ERROR;
    if (is_error && scope && !scope->first_error[0])
        (void)snprintf(scope->first_error, sizeof scope->first_error, " (%.250s)", text);
    if (has_log_file)
        return UCS_LOG_FUNC_RC_CONTINUE;

    /* UCX says more than warnings only where the user asked it to, so none of that is held back. */
    if (scope && level <= UCS_LOG_LEVEL_WARN)
        scope->transport->core->log(scope->transport->instance,
                                    is_error ? FERRY_LOG_DEBUG : scope->level, "%s", text);
    else
        (void)fprintf(stderr, "UCX: %s\n", text);
    return UCS_LOG_FUNC_RC_STOP;
}

static void install_handler(void)
{
    const char *const log_file = getenv("UCX_LOG_FILE");
    has_log_file = log_file && log_file[0];
    ucs_log_push_handler(forward);
}

void log_begin(log_scope *scope, const transport *t, ferry_log_level level)
{
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install_handler);
    *scope = (log_scope){.transport = t, .level = level, .outer = innermost};
    innermost = scope;
}

void log_end(void)
{
    innermost = innermost->outer;
}

ferry_status error_memory(const ferry_instance *instance, const char *purpose)
{
    instance->core->error(FERRY_ERR_RESOURCE, "out of memory for %s", purpose);
    return FERRY_ERR_RESOURCE;
}

static bool is_shortage(ucs_status_t status)
{
    return status == UCS_ERR_NO_MEMORY || status == UCS_ERR_EXCEEDS_LIMIT;
}

ferry_status error_from_ucx(const transport *t, const char *doing, ucs_status_t status,
                            const char *detail)
{
    const ferry_status ours = is_shortage(status) ? FERRY_ERR_RESOURCE : FERRY_ERR_TRANSPORT;
    t->core->error(ours, "UCX cannot %s: %s%s", doing, ucs_status_string(status), detail);
    return ours;
}

void error_defer(transport *t, int peer, ucs_status_t status, const char *detail)
{
    ferry_failure *const failure = &t->deferred;
    if (failure->status != FERRY_OK)
        return;
    const int *const world_ranks = t->instance->world_ranks;
    const int own_rank = world_ranks[t->instance->peer];
    t->deferred_until = is_shortage(status) ? 0 : t->core->now() + DEFERRAL;
    if (is_shortage(status) || peer == FERRY_ANY_SOURCE) {
        *failure = (ferry_failure){.status = is_shortage(status) ? FERRY_ERR_RESOURCE
                                                                 : FERRY_ERR_TRANSPORT,
                                   .rank = own_rank};
        (void)snprintf(failure->text, sizeof failure->text, "UCX has failed on rank %d: %s%s",
                       own_rank, ucs_status_string(status), detail);
        return;
    }
    const bool lost = status == UCS_ERR_CONNECTION_RESET || status == UCS_ERR_ENDPOINT_TIMEOUT;
    const char *const lanes = t->peers[peer].lanes;
    *failure = (ferry_failure){.status = lost ? FERRY_ERR_PEER_LOST : FERRY_ERR_TRANSPORT,
                               .rank = world_ranks[peer]};
    (void)snprintf(failure->text, sizeof failure->text,
                   "rank %d cannot reach rank %d through UCX, which tried %.120s: %s%.200s; check "
                   "the network, ucx.transports and ucx.devices",
                   own_rank, failure->rank, lanes[0] ? lanes : t->devices,
                   ucs_status_string(status), detail);
}

char *printed(void (*print)(void *subject, FILE *stream), void *subject)
{
    char *text = NULL;
    size_t length = 0;
    FILE *const stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    print(subject, stream);
    if (fclose(stream) == 0)
        return text;
    free(text);
    return NULL;
}
