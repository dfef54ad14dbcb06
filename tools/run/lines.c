/* Writes the ranks' output in whole lines, and shows prompts and progress lines early. */
#include "run/lines.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 16 << 20, /* a longer one is passed on in pieces */
    LOG_SECONDS = 2,         /* a log is shown an unfinished line that has waited longer */
    SHORT_WRITE = 1024       /* stdio flushes a full buffer in more bytes than this */
};

static void write_all(sink *to, const char *data, size_t bytes)
{
    while (bytes > 0 && !to->failure) {
        const ssize_t written = write(to->descriptor, data, bytes);
        if (written >= 0) {
            data += written;
            bytes -= (size_t)written;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = to->descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            to->failure = errno;
        }
    }
}

/* Two ranks never share a line, even if one ends without finishing its last. */
static void emit(const stream *from, const char *data, size_t bytes)
{
    if (bytes == 0)
        return;
    const stream **unclosed = from->to->unclosed;
    if (*unclosed && *unclosed != from)
        write_all(from->to, "\n", 1);
    write_all(from->to, data, bytes);
    *unclosed = data[bytes - 1] == '\n' ? NULL : from;
}

/* If another's output has cut in since part of the line was shown, the line is written again. */
static void show_held(stream *from)
{
    const size_t start = *from->to->unclosed == from ? from->shown : 0;
    if (from->held)
        emit(from, from->held + start, from->bytes - start);
    from->shown = from->bytes;
}

static void drop_held(stream *from)
{
    free(from->held);
    from->held = NULL;
    from->bytes = from->shown = 0;
    from->redraws = false;
}

void stream_flush(stream *from)
{
    if (from->shown < from->bytes)
        show_held(from);
    drop_held(from);
}

static time_t seconds_now(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static void hold(stream *from, const char *data, size_t bytes)
{
    char *grown = from->bytes < LONGEST_LINE ? realloc(from->held, from->bytes + bytes) : NULL;
    if (!grown) {
        stream_flush(from);
        emit(from, data, bytes);
        return;
    }
    memcpy(grown + from->bytes, data, bytes);
    /* A carriage return at the very end may be half of a line's ending. */
    const size_t first = from->bytes - (from->bytes > 0);
    from->redraws |= memchr(grown + first, '\r', from->bytes + bytes - 1 - first) != NULL;
    if (from->shown == from->bytes)
        from->since = seconds_now();
    from->held = grown;
    from->bytes += bytes;
}

void stream_add(stream *from, const char *data, size_t bytes)
{
    const char *const last = memrchr(data, '\n', bytes);
    const size_t whole = last ? (size_t)(last - data) + 1 : 0;
    if (last) {
        /* The newline that was put in front of another's output may have ended this line. */
        const bool is_ended = *data == '\n' && from->shown > 0 && from->shown == from->bytes &&
                              *from->to->unclosed != from;
        if (!is_ended)
            show_held(from);
        drop_held(from);
        emit(from, data + is_ended, whole - is_ended);
    }
    if (whole < bytes)
        hold(from, data + whole, bytes - whole);
    from->is_flushed = bytes < SHORT_WRITE;
}

/* Prompts and progress lines end in no newline. */
bool stream_has_prompt(const stream *from)
{
    return from->shown < from->bytes &&
           (from->to->is_terminal || from->is_flushed || from->redraws);
}

/* A log gets one rank's prompt at a time, since each that is cut off costs it a line. */
static bool is_due(const stream *from, bool is_silent)
{
    if (from->redraws || from->to->is_terminal)
        return from->redraws || is_silent || from->held[from->bytes - 1] == '\r';
    const stream *const unclosed = *from->to->unclosed;
    return (!unclosed || unclosed == from) && seconds_now() - from->since > LOG_SECONDS;
}

/* Only a progress line's last state is kept, to be written again. */
void stream_show_prompt(stream *from, bool is_silent)
{
    if (!stream_has_prompt(from) || !is_due(from, is_silent))
        return;
    show_held(from);
    const char *const state = from->redraws ? memrchr(from->held, '\r', from->bytes - 1) : NULL;
    if (state) {
        from->shown = from->bytes -= (size_t)(state - from->held);
        memmove(from->held, state, from->bytes);
    }
    from->redraws = false;
}
