/* Gives tests/core/limits/test_counters.c the names that it uses. The plugin does not. */
#include "queue.h"

typedef cell_header label;
