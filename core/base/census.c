/* Counts the threads of this process by their owners.
 *
 * A library does not say which threads it starts, and may rename them or change their signal masks.
 * So the mark is something that a thread inherits, that others can read, and that has no effect:
 * a policy for memory errors of PR_MCE_KILL_LATE, which is also what the default means as a rule.
 * The program might set that policy too. So the mark counts only on threads that were born while
 * libraries were being started, and not at all once a thread of the program's is seen with one. */
#include "base/census.h"

#include "base/clock.h"
#include "base/hash.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards these */
static long enlisted, marking;
static bool given_up;
static long first_marked = -1, last_marked = -1; /* in the ticks of a thread's birth */

static _Thread_local bool is_marking;

static void start_afresh_in_child(void)
{
    (void)pthread_mutex_init(&mutex, NULL);
    enlisted = 0;
    marking = is_marking;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, start_afresh_in_child);
}

static void set_policy(unsigned long policy)
{
    (void)prctl(PR_MCE_KILL, (unsigned long)PR_MCE_KILL_SET, policy, 0UL, 0UL);
}

static bool may_mark(void)
{
    given_up |= prctl(PR_MCE_KILL_GET, 0UL, 0UL, 0UL, 0UL) != PR_MCE_KILL_DEFAULT;
    return !given_up;
}

static long ticks_since_boot(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_BOOTTIME, &now);
    return (now.tv_sec * SECOND + now.tv_nsec) / (SECOND / sysconf(_SC_CLK_TCK));
}

bool census_mark(bool helpers)
{
    const bool before = is_marking;
    (void)pthread_mutex_lock(&mutex);
    if (helpers != before && (before || may_mark())) {
        set_policy(helpers ? PR_MCE_KILL_LATE : PR_MCE_KILL_DEFAULT);
        marking += helpers ? 1 : -1;
        is_marking = helpers;
        last_marked = ticks_since_boot();
        first_marked = first_marked < 0 ? last_marked : first_marked;
    }
    (void)pthread_mutex_unlock(&mutex);
    return before;
}

int census_start_helper(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    (void)pthread_mutex_lock(&mutex);
    const int failure = pthread_create(thread, NULL, body, argument);
    enlisted += failure == 0;
    (void)pthread_mutex_unlock(&mutex);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

void census_dismiss(void)
{
    (void)pthread_mutex_lock(&mutex);
    enlisted--;
    (void)pthread_mutex_unlock(&mutex);
}

/* From a file `stat` under /proc; all 0 if that cannot be read. */
typedef struct {
    bool has_exited;
    unsigned long flags;
    long threads; /* of the whole process, the first one too after it has exited */
    long birth;
} thread_facts;

static thread_facts read_facts(int folder, const char *name)
{
    enum { STATE = 3, FLAGS = 9, THREADS = 20, BIRTH = 22 }; /* the fields of proc(5) */
    char line[512];
    (void)snprintf(line, sizeof line, "%s/stat", name);
    const int file = openat(folder, line, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return (thread_facts){0};
    const ssize_t length = read(file, line, sizeof line - 1);
    (void)close(file);
    line[length > 0 ? length : 0] = '\0';

    thread_facts facts = {0};
    const char *space = strrchr(line, ')'); /* the second field is a name, and may hold anything */
    for (int field = STATE; space && (space = strchr(space + 1, ' ')); field++) {
        if (field == STATE)
            facts.has_exited = space[1] == 'Z';
        else if (field == FLAGS)
            facts.flags = strtoul(space, NULL, 10);
        else if (field == THREADS)
            facts.threads = strtol(space, NULL, 10);
        else if (field == BIRTH)
            facts.birth = strtol(space, NULL, 10);
    }
    return facts;
}

/* The kernel does not promise which flags show the policy, so this thread tries it out. */
typedef struct {
    unsigned long mask, value;
} mark;

static mark learn_mark(void)
{
    if (!may_mark())
        return (mark){0};
    static const unsigned long policies[] = {PR_MCE_KILL_LATE, PR_MCE_KILL_EARLY,
                                             PR_MCE_KILL_DEFAULT};
    unsigned long flags[3];
    bool known = true;
    for (int i = 0; i < 3; i++) {
        set_policy(policies[i]);
        const thread_facts own = read_facts(AT_FDCWD, "/proc/thread-self");
        flags[i] = own.flags;
        known &= own.threads > 0;
    }
    return known ? (mark){(flags[0] | flags[1]) & ~flags[2], flags[0] & ~flags[2]} : (mark){0};
}

typedef struct {
    long count;
    uint64_t names; /* a hash */
} marked_threads;

static bool bears(thread_facts thread, mark sought)
{
    return (thread.flags & sought.mask) == sought.value && thread.birth >= first_marked &&
           thread.birth <= last_marked;
}

static marked_threads find_marked(DIR *threads, mark sought)
{
    marked_threads found = {0};
    rewinddir(threads);
    for (const struct dirent *entry = readdir(threads); entry && sought.value != 0;
         entry = readdir(threads))
        if (entry->d_name[0] != '.' && bears(read_facts(dirfd(threads), entry->d_name), sought))
            found = (marked_threads){found.count + 1, hash_text(found.names, entry->d_name)};
    return found;
}

/* A listing can miss threads that start each other and exit. So the program's are what is left of
 * the kernel's total, after the helpers that were there both before it was read and after. */
static census count(DIR *threads)
{
    const mark sought = learn_mark();
    const marked_threads before = find_marked(threads, sought);
    const bool first_has_exited = read_facts(AT_FDCWD, "/proc/self").has_exited;
    const long total = read_facts(AT_FDCWD, "/proc/self").threads;
    if (total == 0)
        return (census){-1, enlisted};
    if (find_marked(threads, sought).names != before.names)
        return (census){-1, -1};
    const long helpers = before.count + enlisted;
    return (census){total - first_has_exited - helpers, helpers};
}

census census_take(void)
{
    census taken = {-1, -1};
    DIR *const threads = opendir("/proc/self/task");
    (void)pthread_mutex_lock(&mutex);
    if (!threads)
        taken.helpers = enlisted;
    else if (marking == 0) /* else a thread of the program's bears the mark */
        taken = count(threads);
    (void)pthread_mutex_unlock(&mutex);
    if (threads)
        (void)closedir(threads);
    return taken;
}
