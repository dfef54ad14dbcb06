/* Copies to and from another process, and asks whether it is stopped. Both go through its threads,
 * since its main thread may have exited: its pid then names a thread that has no memory and never
 * stops. */
#include "single_copy.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static DIR *open_threads(pid_t pid)
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    return opendir(path);
}

/* 0 after the last. */
static pid_t next_thread(DIR *threads)
{
    const struct dirent *entry = readdir(threads);
    while (entry && entry->d_name[0] == '.')
        entry = readdir(threads);
    return entry ? (pid_t)strtol(entry->d_name, NULL, 10) : 0;
}

static ssize_t copy_through(pid_t thread, struct iovec mine, const struct iovec *theirs,
                            bool writing)
{
    const ssize_t copied =
        (writing ? process_vm_writev : process_vm_readv)(thread, &mine, 1, theirs, 1, 0);
    return copied < 0 ? -errno : copied;
}

/* No thread is remembered: once it exits, its number may go to another process. Nor is /proc taken
 * at its word, since it may be of another namespace. */
ssize_t process_copy(pid_t pid, struct iovec mine, const struct iovec *theirs, bool writing)
{
    ssize_t copied = copy_through(pid, mine, theirs, writing);
    DIR *const threads = copied == -ESRCH ? open_threads(pid) : NULL;
    if (threads) {
        for (pid_t thread = 0; copied == -ESRCH && (thread = next_thread(threads)) != 0;)
            if (syscall(SYS_tgkill, pid, thread, 0) == 0)
                copied = copy_through(thread, mine, theirs, writing);
        (void)closedir(threads);
    }
    return copied;
}

static bool is_stopped_or_ended(DIR *threads, pid_t thread)
{
    char text[512];
    (void)snprintf(text, sizeof text, "%d/stat", (int)thread);
    const int file = openat(dirfd(threads), text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const ssize_t length = read(file, text, sizeof text - 1);
    (void)close(file);
    text[length > 0 ? length : 0] = '\0';
    const char *const name_end = strrchr(text, ')'); /* "PID (NAME) STATE ..." */
    return name_end && name_end[1] && name_end[2] && strchr("TtZ", name_end[2]);
}

bool process_is_stopped(pid_t pid)
{
    DIR *const threads = open_threads(pid);
    if (!threads)
        return false;
    pid_t thread = next_thread(threads);
    while (thread != 0 && is_stopped_or_ended(threads, thread))
        thread = next_thread(threads);
    (void)closedir(threads);
    return thread == 0;
}
