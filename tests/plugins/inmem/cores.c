/* Tells inmem of as many cores as PRETENDED_CORES says, so that what it does when every rank has
 * one, and when not, are both tested on any machine. */
#include <ferry/ferry.h>

#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
FERRY_API int sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cores)
{
    const char *const pretended = getenv("PRETENDED_CORES");
    CPU_ZERO_S(bytes, cores);
    if (!pretended)
        return syscall(SYS_sched_getaffinity, pid, bytes, cores) < 0 ? -1 : 0;
    for (size_t core = strtoul(pretended, NULL, 10); core > 0; core--)
        CPU_SET_S(core - 1, bytes, cores);
    return 0;
}
