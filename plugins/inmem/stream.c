/* Gives tests/core/limits the file name that it compiles. The plugin does not. */
#include "nontemporal.c" /* NOLINT(bugprone-suspicious-include) */
