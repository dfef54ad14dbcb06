/* Ends all of a process's descendants, however they have detached themselves. */
#include "run/run.h"

#include "command.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* A child's number is not given to another process until it is reaped, so it is safe to kill. */
static bool has_child(idtype_t kind, long id)
{
    siginfo_t ignored;
    return waitid(kind, (id_t)id, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool orphans_adopt(void)
{
    return !has_child(P_ALL, 0) && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

static int kill_children(void)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    int killed = 0;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        long pid = 0;
        if (command_number(entry->d_name, 1, INT_MAX, &pid) && has_child(P_PID, pid))
            killed += kill((pid_t)pid, SIGKILL) == 0;
    }
    (void)closedir(processes);
    return killed;
}

void orphans_end(void)
{
    while (has_child(P_ALL, 0)) {
        int killed = kill_children();
        if (killed == 0)
            return;
        while (killed-- > 0)
            (void)wait(NULL);
    }
}
