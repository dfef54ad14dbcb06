/* System V shared memory that a process made, and died before it could mark for removal. The ferry
 * command uses this too, for jobs in which no rank is left to do it. */
#ifndef UCX_SEGMENTS_H
#define UCX_SEGMENTS_H

#include <sys/types.h>

/* Removes the segments that have no name, no user and no contents, and whose creator is one of
 * these and has ended. Those from before `since` are an earlier process's, which had the same id.
 */
void segments_remove_abandoned(const pid_t *creators, int count, time_t since);

#endif
