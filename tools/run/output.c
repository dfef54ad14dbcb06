/* Connects the ranks' output to ours, and reads it in a thread of its own. */
#include "run/output.h"

#include "command.h"
#include "run/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define OWN_LINE "%s: %s\n"

enum {
    READ_BYTES = 64 << 10,
    PROMPT_MILLISECONDS = 200, /* after this much silence, a terminal is shown unfinished lines */
    MOST_TERMINALS = 64        /* the system has few */
};

/* Stream 2r is rank r's stdout and 2r + 1 its stderr. The last one is the launcher's own. */
struct output {
    size_t count;
    stream *streams;
    struct pollfd *sources;
    sink sinks[2];
    const stream *unclosed[2];
    int voice;                       /* the writing end of the last stream */
    _Atomic(const char *) last_word; /* set before that is closed */
    bool is_direct, has_finished;
    pthread_t thread;
};

/* Reads once, and returns whether that gave anything. When our reader has gone the stream is
 * closed, so that the rank gets the SIGPIPE that it would have got alone. */
static bool take(output *lines, size_t index)
{
    static char data[READ_BYTES];
    stream *from = &lines->streams[index];
    int *source = &lines->sources[index].fd;
    if (*source < 0)
        return false;
    const ssize_t bytes = read(*source, data, sizeof data);
    if (bytes < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (bytes > 0)
        stream_add(from, data, (size_t)bytes);
    if (bytes > 0 && (from->to->failure != EPIPE || index == lines->count - 1))
        return true;
    stream_flush(from);
    (void)close(*source);
    *source = -1;
    return false;
}

/* Waits for output and passes it on. The launcher's own stream comes last. */
static void serve(output *lines)
{
    int patience = -1;
    for (size_t i = 0; i < lines->count; i++)
        if (stream_has_prompt(&lines->streams[i]))
            patience = PROMPT_MILLISECONDS;
    const bool is_silent = poll(lines->sources, lines->count, patience) == 0;
    for (size_t i = 0; i < lines->count; i++) {
        stream *from = &lines->streams[i];
        if (lines->sources[i].revents)
            (void)take(lines, i);
        stream_show_prompt(from, is_silent);
    }
}

static void *forward(void *argument)
{
    output *lines = argument;
    const size_t own = lines->count - 1;
    while (lines->sources[own].fd >= 0)
        serve(lines);
    for (size_t i = 0; i < own; i++) {
        while (take(lines, i)) {
        }
        stream_flush(&lines->streams[i]);
    }
    char line[512];
    if (*lines->last_word &&
        snprintf(line, sizeof line, OWN_LINE, command_name, lines->last_word) > 0)
        stream_add(&lines->streams[own], line, strlen(line));
    const int failure = lines->sinks[0].failure;
    if (failure && failure != EPIPE)
        (void)command_fail("cannot write the ranks' output: %s", strerror(failure));
    return NULL;
}

static bool is_same_file(int one, int other)
{
    struct stat facts[2];
    return fstat(one, &facts[0]) == 0 && fstat(other, &facts[1]) == 0 &&
           facts[0].st_dev == facts[1].st_dev && facts[0].st_ino == facts[1].st_ino;
}

/* A program buffers its stdout by lines only if that is a terminal, so it gets one if ours is. */
static bool open_terminal(int ends[2])
{
    struct termios modes;
    struct winsize size;
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[0] < 0)
        return false;
    ends[1] = unlockpt(ends[0]) ? -1 : ioctl(ends[0], TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[1] < 0) {
        (void)close(ends[0]);
        return false;
    }
    if (tcgetattr(ends[1], &modes) == 0) {
        cfmakeraw(&modes);
        (void)tcsetattr(ends[1], TCSANOW, &modes);
    }
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        (void)ioctl(ends[1], TIOCSWINSZ, &size);
    return true;
}

/* Returns the writing end, or -1. */
static int open_stream(output *lines, size_t index, sink *to)
{
    int ends[2];
    const bool wants_terminal =
        to->is_terminal && to->descriptor == STDOUT_FILENO && index / 2 < MOST_TERMINALS;
    if (!(wants_terminal && open_terminal(ends)) && pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    (void)fcntl(ends[0], F_SETFL, O_NONBLOCK);
    lines->streams[index].to = to;
    lines->sources[index] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    return ends[1];
}

output *output_create(int ranks)
{
    static output only = {.last_word = ""};
    output *lines = &only;
    lines->is_direct = ranks == 1; /* nobody to be mixed up with */
    lines->count = lines->is_direct ? 1 : 2 * (size_t)ranks + 1;
    lines->streams = calloc(lines->count, sizeof *lines->streams);
    lines->sources = calloc(lines->count, sizeof *lines->sources);
    if (!lines->streams || !lines->sources)
        return NULL;
    const bool is_one_file = is_same_file(STDOUT_FILENO, STDERR_FILENO);
    for (int i = 0; i < 2; i++)
        lines->sinks[i] = (sink){.descriptor = STDOUT_FILENO + i,
                                 .is_terminal = isatty(STDOUT_FILENO + i),
                                 .unclosed = &lines->unclosed[is_one_file ? 0 : i]};
    lines->voice = open_stream(lines, lines->count - 1, &lines->sinks[1]);
    return lines->voice >= 0 ? lines : NULL;
}

bool output_connect(output *lines, int rank, int descriptors[2])
{
    for (int i = 0; i < 2; i++) {
        descriptors[i] = lines->is_direct
                             ? fcntl(STDOUT_FILENO + i, F_DUPFD_CLOEXEC, 0)
                             : open_stream(lines, 2 * (size_t)rank + (size_t)i, &lines->sinks[i]);
        if (descriptors[i] < 0)
            return false;
    }
    return true;
}

void output_release(const int descriptors[2])
{
    (void)close(descriptors[0]);
    (void)close(descriptors[1]);
}

bool output_start(output *lines)
{
    (void)signal(SIGPIPE, SIG_IGN);
    errno = pthread_create(&lines->thread, NULL, forward, lines);
    return errno == 0;
}

/* The launcher says a few lines in all, which the pipe has room for. */
void output_say(output *lines, const char *format, ...)
{
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    (void)dprintf(lines->voice, OWN_LINE, command_name, line);
}

void output_end(output *lines, const char *last_word)
{
    lines->last_word = last_word;
    (void)close(lines->voice);
}

bool output_finish(output *lines)
{
    struct timespec until;
    (void)clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    lines->has_finished = pthread_timedjoin_np(lines->thread, NULL, &until) == 0;
    return lines->has_finished;
}

bool output_is_whole(const output *lines)
{
    for (int i = 0; lines->has_finished && i < 2; i++)
        if (lines->sinks[i].failure && lines->sinks[i].failure != EPIPE)
            return false;
    return lines->has_finished;
}
