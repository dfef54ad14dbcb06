/* Passes the ranks' output on in whole lines. A thread of its own does it, since a write can block
 * for as long as the reader likes. */
#ifndef TOOLS_RUN_OUTPUT_H
#define TOOLS_RUN_OUTPUT_H

#include <stdbool.h>

typedef struct output output;

/* It lasts as long as the process. Calls that fail set errno. */
output *output_create(int ranks);

/* Gives the descriptors that are to be a rank's stdout and stderr. Release them after the fork. */
bool output_connect(output *lines, int rank, int descriptors[2]);
void output_release(const int descriptors[2]);

/* Starts the thread, once all ranks are connected. */
bool output_start(output *lines);

/* Writes a line of the launcher's own on stderr. */
void output_say(output *lines, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Says that no more will come. `last_word` is such a line to follow all of the ranks', or "". */
void output_end(output *lines, const char *last_word);
/* Waits a second at most, and returns whether the thread has finished. */
bool output_finish(output *lines);
/* Whether it has finished and lost nothing, but to a reader that went away. */
bool output_is_whole(const output *lines);

#endif
