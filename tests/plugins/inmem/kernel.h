/* Stands between the plugin and the kernel, to count its copies between processes and to let things
 * happen to a rank in the middle of one. */
#ifndef KERNEL_H
#define KERNEL_H

#include "harness.h"

enum { BYTES = 4 << 20, MIDDLING = 150000 };

extern unsigned char in[BYTES], out[BYTES];
extern int reads, writes;
extern void (*before_read)(void), (*before_write)(void);
extern bool denied;
extern int denials; /* how many copies that has refused */

/* Counts from 0 again, and fills `in` with the rank plus 1. */
ferry_comm *join(const char *settings);

#endif
