/* Finds the best values of the settings that choose between algorithms. */
#ifndef TOOLS_TUNE_TUNER_H
#define TOOLS_TUNE_TUNER_H

#include <ferry/ferry.h>

#include <stdio.h>

/* Collective: rank 0 writes a config line, under a comment, for each setting that matters to these
 * ranks. With `threads` they are threads of one process, and only what is special to those is
 * tuned. `duration` is the seconds to spend on each comparison. `only` names the settings, up to a
 * NULL; if it names none, all are tuned. */
ferry_status tuner_run(ferry_comm *world, bool threads, double duration, char *const *only,
                       FILE *to);

bool tuner_knows(const char *setting);

#endif
