/* Making a segment and marking it are two system calls, which UCX and others make even as they are
 * loaded. Only the kernel's table tells whether a segment was ever written. */
#include "segments.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { KEY = 0, ID = 1, CREATOR = 4, USERS = 6, CHANGED = 13, RESIDENT, SWAPPED, COLUMNS };
/* A dying process closes its sockets a moment before it has ended. */
enum { DYING_MILLISECONDS = 100 };

static bool has_ended(pid_t pid)
{
    const int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return kill(pid, 0) != 0 && errno == ESRCH;
    const int ready =
        poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, DYING_MILLISECONDS);
    close(process);
    return ready > 0;
}

void segments_remove_abandoned(const pid_t *creators, int count, time_t since)
{
    FILE *table = count > 0 ? fopen("/proc/sysvipc/shm", "re") : NULL;
    if (!table)
        return;
    for (char line[512]; fgets(line, sizeof line, table);) {
        long long row[COLUMNS];
        char *rest = line;
        for (int column = 0; column < COLUMNS; column++)
            row[column] = strtoll(rest, &rest, 10);
        /* The creator of another pid namespace's segment is 0 here. */
        if (row[CREATOR] == 0 || row[CHANGED] < since || row[KEY] != IPC_PRIVATE ||
            row[USERS] != 0 || row[RESIDENT] != 0 || row[SWAPPED] != 0)
            continue;
        for (int i = 0; i < count; i++)
            if (row[CREATOR] == creators[i] && has_ended(creators[i]))
                (void)shmctl((int)row[ID], IPC_RMID, NULL);
    }
    (void)fclose(table);
}
