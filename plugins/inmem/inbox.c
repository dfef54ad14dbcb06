/* Gives tests/core/limits the file name that it compiles. The plugin does not. */
#include "queue.c" /* NOLINT(bugprone-suspicious-include) */
