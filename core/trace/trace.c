/* Writes a rank's timeline: a line of JSON for each event. */
#include "trace/trace.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/journal.h"
#include "base/text.h"
#include "runtime/request.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* New events and fields keep the version. A change in the meaning of one does not. */
enum { FORMAT_VERSION = 1 };

struct trace {
    journal file;
    text line;
    char bytes[4096]; /* room for a failure's text with every byte escaped */
};

static text *begin_line(const world *w, const char *event, int64_t time)
{
    struct trace *const self = w->trace;
    self->line = text_in(self->bytes, sizeof self->bytes);
    text_add(&self->line, "{\"event\":\"%s\",\"time\":%" PRId64, event, time);
    return &self->line;
}

static void add_string(text *line, const char *key, const char *value)
{
    text_add(line, ",\"%s\":", key);
    text_add_json(line, value);
}

static void stop(world *w)
{
    journal_close(&w->trace->file);
    free(w->trace);
    w->trace = NULL;
}

static ferry_status append_line(world *w)
{
    struct trace *const self = w->trace;
    text_add(&self->line, "}\n");
    return journal_append(&self->file, self->bytes, self->line.length);
}

/* The last error may be that of the call which is being traced. */
static void end_line(world *w)
{
    saved_error before;
    error_save(&before);
    if (append_line(w) == FERRY_OK)
        return;
    log_write(&w->log, FERRY_LOG_WARNING, "the trace ends here, since %s", ferry_last_error());
    stop(w);
    (void)error_restore(&before, FERRY_OK);
}

static ferry_status make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return error_system(FERRY_ERR_CONFIG, "cannot make the folder %s", path);
        *slash = '/';
    }
    return FERRY_OK;
}

static ferry_status write_header(world *w)
{
    struct timespec wall;
    (void)clock_gettime(CLOCK_REALTIME, &wall);
    const member *const self = &w->members[w->rank];
    text *const line = begin_line(w, "ferry-trace", clock_now());
    text_add(line,
             ",\"version\":%d,\"world\":\"%016" PRIx64 "\",\"rank\":%d,\"size\":%d,\"pid\":%d,"
             "\"wall\":%" PRId64 ",\"host\":%d",
             FORMAT_VERSION, w->identity, w->rank, w->size, self->pid,
             (int64_t)wall.tv_sec * SECOND + wall.tv_nsec, self->host);
    add_string(line, "host_name", self->host_name);
    return append_line(w);
}

static ferry_status open_in(world *w, const char *folder)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/world-%016" PRIx64 "-rank-%d.jsonl", folder, w->identity,
                 w->rank) >= (int)sizeof path)
        return error_set(FERRY_ERR_CONFIG, "the folder's name is too long");
    TRY(make_folders(path));
    struct trace *const self = malloc(sizeof *self);
    if (!self)
        return error_memory("the trace");
    ferry_status status = journal_create(&self->file, path);
    if (status != FERRY_OK) {
        free(self);
        return status;
    }
    w->trace = self;
    status = write_header(w);
    if (status != FERRY_OK) {
        stop(w);
        (void)remove(path);
    }
    return status;
}

ferry_status trace_open(world *w)
{
    const char *const folder = settings_core(w->settings)->values[SETTING_TRACE].text;
    const ferry_status status = *folder ? open_in(w, folder) : FERRY_OK;
    return status == FERRY_OK ? FERRY_OK
                              : error_set(status, "trace = %.200s: %s", folder, ferry_last_error());
}

void trace_close(world *w)
{
    if (!w->trace)
        return;
    (void)begin_line(w, "finalize", clock_now());
    end_line(w);
    if (w->trace)
        stop(w);
}

void trace_meeting(world *w, int64_t since)
{
    text_add(begin_line(w, "meeting", clock_now()), ",\"since\":%" PRId64, since);
    end_line(w);
}

/* Equal on its ranks, and unlike that of another part of the same split. */
static uint64_t identify_comm(const ferry_comm *comm)
{
    if (comm->on_device)
        comm = comm->transport->view.host;
    return (uint64_t)comm->world_ranks[0] << FERRY_CONTEXT_BITS | comm->contexts[0];
}

static void add_collective(text *line, const ferry_request *request)
{
    const ferry_call *const call = &request->call;
    text_add(line,
             ",\"call\":\"%s\",\"comm_id\":%" PRIu64 ",\"sequence\":%" PRIu64 ",\"bytes\":%zu",
             ferry_collective_name(call->collective), identify_comm(request->comm), call->sequence,
             call->count * call->element_bytes);
    if (call->op)
        add_string(line, "op", call->function ? call->op_name : ferry_op_name(call->op));
    if (request->comm->on_device)
        text_add(line, ",\"device\":true");
}

static int world_rank_of(const ferry_comm *comm, int rank)
{
    return rank == FERRY_ANY_SOURCE ? rank : comm->world_ranks[rank];
}

static void add_transfer(text *line, const ferry_request *request, int rank, size_t bytes)
{
    text_add(line, ",\"peer\":%d,\"tag\":%d,\"bytes\":%zu", world_rank_of(request->comm, rank),
             request->transfer.envelope.tag, bytes);
}

static text *begin_line_about(const ferry_request *request, const char *event)
{
    text *const line = begin_line(request->comm->world, event, clock_now());
    text_add(line, ",\"number\":%" PRIu64, request->number);
    return line;
}

void trace_begin(const ferry_request *request)
{
    static const char *const verbs[] = {
        [REQUEST_SEND] = "send", [REQUEST_RECEIVE] = "recv", [REQUEST_PROBE] = "probe"};
    text *const line = begin_line_about(request, "begin");
    if (request->kind == REQUEST_CALL) {
        add_collective(line, request);
    } else {
        add_string(line, "call", verbs[request->kind]);
        add_transfer(line, request, request->transfer.rank, request->transfer.bytes);
    }
    add_string(line, "comm", request->comm->name);
    if (request->kind == REQUEST_CALL && request->call.form == FERRY_BLOCKING)
        text_add(line, ",\"blocking\":true");
    end_line(request->comm->world);
}

void trace_wait(const ferry_request *request)
{
    if (request->kind == REQUEST_CALL && request->call.form == FERRY_BLOCKING)
        return;
    (void)begin_line_about(request, "wait");
    end_line(request->comm->world);
}

void trace_waited(world *w, uint64_t number, int64_t since)
{
    text_add(begin_line(w, "wait", clock_now()), ",\"number\":%" PRIu64 ",\"since\":%" PRId64,
             number, since);
    end_line(w);
}

void trace_end(const ferry_request *request, bool cancelled)
{
    const ferry_status status = request->status;
    text *const line = begin_line_about(request, "end");
    if (cancelled || status != FERRY_OK)
        add_string(line, "status", cancelled ? "cancelled" : ferry_status_name(status));
    if ((request->kind == REQUEST_RECEIVE || request->kind == REQUEST_PROBE) && !cancelled &&
        (status == FERRY_OK || status == FERRY_ERR_TRUNCATED))
        add_transfer(line, request, request->transfer.envelope.source, request->transfer.length);
    end_line(request->comm->world);
}

void trace_failure(world *w)
{
    text *const line = begin_line(w, "failure", clock_now());
    add_string(line, "status", ferry_status_name(w->failure.status));
    text_add(line, ",\"rank\":%d", w->failure.rank);
    add_string(line, "text", w->failure.text);
    end_line(w);
}
