/* Writes the ranks' output in whole lines, and shows prompts and progress lines early. */
#ifndef TOOLS_RUN_LINES_H
#define TOOLS_RUN_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

typedef struct stream stream;

/* Our own stdout or stderr. */
typedef struct {
    int descriptor;
    bool is_terminal;
    int failure;             /* the errno after which nothing more is written, or 0 */
    const stream **unclosed; /* who has left a line unfinished in the file behind it, or NULL */
} sink;

/* One rank's stdout or stderr, with the part of a line that has come so far. */
struct stream {
    sink *to;
    char *held;
    size_t bytes, shown;
    bool redraws;    /* what is not yet shown follows a carriage return */
    bool is_flushed; /* it came in a short write, so the program meant it to be seen */
    time_t since;    /* when the first of it came */
};

/* Writes the whole lines, and holds back the rest. */
void stream_add(stream *from, const char *data, size_t bytes);
/* Writes what is held, when no more will come. */
void stream_flush(stream *from);

bool stream_has_prompt(const stream *from);
/* Shows it if it is due. `is_silent` says that no rank has written for a while. */
void stream_show_prompt(stream *from, bool is_silent);

#endif
