/* Reads one rank's timeline. Events and fields that it does not know are from a later release. */
#include "command.h"
#include "trace/timeline.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 1, MOST_RANKS = 1 << 21 };

/* Sums of a few times below this cannot overflow. */
#define LATEST_TIME (INT64_MAX / 4)

typedef struct {
    timeline *self;
    json_t *texts, *event;
    int64_t time;
    json_error_t error;
} reader;

static bool refuse(reader *in, const char *reason)
{
    (void)snprintf(in->error.text, sizeof in->error.text, "%s", reason);
    return false;
}

static bool keep_text(reader *in, const char **text)
{
    if (*text && !json_object_get(in->texts, *text) &&
        json_object_set_new(in->texts, *text, json_string(*text)) != 0)
        return refuse(in, "out of memory");
    *text = *text ? json_string_value(json_object_get(in->texts, *text)) : NULL;
    return true;
}

static bool is_time(json_int_t time)
{
    return time >= 0 && time <= LATEST_TIME;
}

static bool read_header(reader *in)
{
    timeline *const self = in->self;
    json_int_t wall = 0;
    if (json_integer_value(json_object_get(in->event, "version")) != FORMAT_VERSION)
        return refuse(in, "its format is of another version; use the `ferry` that belongs to the "
                          "library that wrote it");
    if (json_unpack_ex(in->event, &in->error, 0, "{s:s s:i s:i s:i s:I s:i s:s}", "world",
                       &self->world, "rank", &self->rank, "size", &self->size, "pid", &self->pid,
                       "wall", &wall, "host", &self->host, "host_name", &self->host_name) != 0)
        return false;
    if (self->size > MOST_RANKS || self->rank < 0 || self->rank >= self->size || self->host < 0 ||
        self->host > self->rank || wall < 0 || wall > 2 * LATEST_TIME)
        return refuse(in, "its rank, size, host or time of day is out of range");
    self->first = in->time;
    self->wall = wall;
    return keep_text(in, &self->world) && keep_text(in, &self->host_name);
}

static bool read_details(reader *in, call *made)
{
    json_int_t bytes = made->bytes;
    if (json_unpack_ex(in->event, &in->error, 0, "{s?i s?i s?I s?s}", "peer", &made->peer, "tag",
                       &made->tag, "bytes", &bytes, "status", &made->status) != 0)
        return false;
    made->bytes = bytes;
    if (made->peer < -1 || made->peer >= in->self->size)
        return refuse(in, "its peer is no rank");
    return keep_text(in, &made->status);
}

static bool read_begin(reader *in)
{
    timeline *const self = in->self;
    call made = {.begin = in->time, .wait = in->time, .rank = self->rank, .peer = -1, .tag = -1};
    json_int_t number = 0;
    json_int_t comm_id = 0;
    json_int_t sequence = 0;
    int blocking = 0;
    int device = 0;
    if (json_unpack_ex(in->event, &in->error, 0, "{s:I s:s s:s s?I s?I s?s s?b s?b}", "number",
                       &number, "call", &made.name, "comm", &made.comm, "comm_id", &comm_id,
                       "sequence", &sequence, "op", &made.op, "blocking", &blocking, "device",
                       &device) != 0 ||
        !read_details(in, &made) || !keep_text(in, &made.name) || !keep_text(in, &made.comm) ||
        !keep_text(in, &made.op))
        return false;
    if (number != (json_int_t)self->call_count + 1)
        return refuse(in, "the calls are not numbered one after another");
    made.comm_id = comm_id;
    made.sequence = sequence;
    made.waited = blocking;
    made.on_device = device;

    if (self->call_count == self->call_capacity) {
        const size_t capacity = 2 * self->call_capacity + 64;
        call *const calls = reallocarray(self->calls, capacity, sizeof *calls);
        if (!calls)
            return refuse(in, "out of memory");
        self->calls = calls;
        self->call_capacity = capacity;
    }
    self->calls[self->call_count++] = made;
    return true;
}

static bool read_wait_or_end(reader *in, bool is_end)
{
    const json_int_t number = json_integer_value(json_object_get(in->event, "number"));
    if (number < 1 || number > (json_int_t)in->self->call_count)
        return refuse(in, "it is about a call that has not begun");
    call *const made = &in->self->calls[number - 1];
    if (!is_end) {
        const json_t *const since = json_object_get(in->event, "since");
        made->waited = true;
        made->wait = since ? json_integer_value(since) : in->time;
        return (made->wait >= made->begin && made->wait <= (made->ended ? made->end : in->time)) ||
               refuse(in, "the wait starts outside its call");
    }
    made->ended = true;
    made->end = in->time;
    return read_details(in, made);
}

static bool read_meeting(reader *in)
{
    json_int_t since = 0;
    if (json_unpack_ex(in->event, &in->error, 0, "{s:I}", "since", &since) != 0)
        return false;
    in->self->met = true;
    in->self->meeting_begin = since;
    in->self->meeting_end = in->time;
    return is_time(since) || refuse(in, "its time is out of range");
}

static bool read_event(reader *in)
{
    timeline *const self = in->self;
    const char *event = NULL;
    json_int_t time = 0;
    if (json_unpack_ex(in->event, &in->error, 0, "{s:s s:I}", "event", &event, "time", &time) != 0)
        return false;
    if (!is_time(time) || time < self->last)
        return refuse(in, "its time is out of range, or before that of the line above");
    self->last = in->time = time;
    if (self->size == 0)
        return strcmp(event, "ferry-trace") == 0 ? read_header(in)
                                                 : refuse(in, "it is not a trace of Ferry's");
    if (strcmp(event, "begin") == 0)
        return read_begin(in);
    if (strcmp(event, "wait") == 0 || strcmp(event, "end") == 0)
        return read_wait_or_end(in, *event == 'e');
    if (strcmp(event, "meeting") == 0)
        return read_meeting(in);
    if (strcmp(event, "failure") == 0) {
        self->failure_time = time;
        return json_unpack_ex(in->event, &in->error, 0, "{s:s}", "text", &self->failure) == 0 &&
               keep_text(in, &self->failure);
    }
    self->finalized |= strcmp(event, "finalize") == 0;
    return true;
}

/* The file of a rank that was killed, or still runs, ends in part of a line and zeros. */
static bool is_whole(const char *line, ssize_t length)
{
    return length > 0 && line[length - 1] == '\n' && !memchr(line, '\0', (size_t)length);
}

bool timeline_read(const char *path, json_t *texts, timeline *self)
{
    *self = (timeline){0};
    FILE *const file = fopen(path, "re");
    if (!file)
        return !command_fail("cannot read %s: %s", path, strerror(errno));
    reader in = {.self = self, .texts = texts};
    char *line = NULL;
    size_t capacity = 0;
    bool good = true;
    for (size_t number = 1; good; number++) {
        const ssize_t length = getline(&line, &capacity, file);
        if (!is_whole(line, length))
            break;
        in.event = json_loadb(line, (size_t)length, 0, &in.error);
        good = in.event && read_event(&in);
        json_decref(in.event);
        if (!good)
            (void)command_fail("%s:%zu: %s", path, number, in.error.text);
    }
    if (good && ferror(file))
        good = !command_fail("cannot read %s: %s", path, strerror(errno));
    free(line);
    (void)fclose(file);
    return good;
}
