/* Checks that the hosts on an mpiexec's command line are all this one. */
#ifndef TOOLS_MPIEXEC_HOSTS_H
#define TOOLS_MPIEXEC_HOSTS_H

#include <stdbool.h>

/* Each adds the hosts' slots to *slots, or returns false once it has said what is wrong. */

/* Such as "localhost:2,127.0.0.1". */
bool hosts_read_list(const char *list, long *slots);
/* A host on each line, as MPICH's "NAME:SLOTS" or Open MPI's "NAME slots=SLOTS". */
bool hosts_read_file(const char *path, long *slots);

#endif
