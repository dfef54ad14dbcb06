/* Reads the options of a program that may have been built against another release. */
#ifndef COMM_OPTIONS_H
#define COMM_OPTIONS_H

#include <ferry/ferry.h>

/* Checks `given`, which may be NULL, and copies it with the defaults filled in. */
ferry_status options_read(const ferry_options *given, ferry_options *whole);

#endif
