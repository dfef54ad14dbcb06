/* Stands in for libc's functions: the program's own definitions come first for every library. */
#undef _FORTIFY_SOURCE
#include "fault_injection.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#ifdef __SANITIZE_ADDRESS__
#define HEAP(name) __interceptor_##name
#else
#define HEAP(name) __libc_##name
#endif
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
/* The sanitizer allocates before it can check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define STAND_IN __attribute__((visibility("default"))) UNCHECKED

void *HEAP(malloc)(size_t), *HEAP(calloc)(size_t, size_t), *HEAP(realloc)(void *, size_t);
void *HEAP(memalign)(size_t, size_t);
void HEAP(free)(void *);

typedef struct {
    bool begun;
    injection_kind kind;
    int allowed;
} injection;

static _Thread_local injection own, for_heir;
static _Thread_local int threads_before_heir;
static atomic_bool struck;
static atomic_long blocks;

void injection_begin(injection_kind kind, int allowed)
{
    own = (injection){true, kind, allowed};
}

void injection_begin_in_thread(int thread, injection_kind kind, int allowed)
{
    for_heir = (injection){true, kind, allowed};
    threads_before_heir = thread;
}

void injection_end(void)
{
    own.begun = false;
}

bool injection_has_struck(void)
{
    return atomic_exchange(&struck, false);
}

UNCHECKED static bool refuses(bool descriptor)
{
    if (!own.begun || descriptor != (own.kind >= ONE_DESCRIPTOR) ||
        (injection_spares_caller && injection_spares_caller()) || own.allowed-- > 0)
        return false;
    own.begun = own.kind == ALL_ALLOCATIONS || own.kind == ALL_DESCRIPTORS;
    struck = true;
    errno = descriptor ? EMFILE : ENOMEM;
    return true;
}

/* ---- Memory --------------------------------------------------------------------------------- */

UNCHECKED static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

STAND_IN void *malloc(size_t size)
{
    return refuses(false) ? NULL : counted(HEAP(malloc)(size));
}

STAND_IN void *calloc(size_t nmemb, size_t size)
{
    return refuses(false) ? NULL : counted(HEAP(calloc)(nmemb, size));
}

STAND_IN void *realloc(void *ptr, size_t size)
{
    if (!ptr)
        return malloc(size);
    return refuses(false) ? NULL : HEAP(realloc)(ptr, size);
}

STAND_IN void *aligned_alloc(size_t alignment, size_t size)
{
    return refuses(false) ? NULL : counted(HEAP(memalign)(alignment, size));
}

STAND_IN int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    *memptr = aligned_alloc(alignment, size);
    return *memptr ? 0 : ENOMEM;
}

STAND_IN void free(void *ptr)
{
    blocks -= ptr != NULL;
    HEAP(free)(ptr);
}

STAND_IN void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    return refuses(false) ? MAP_FAILED : NEXT(mmap)(addr, len, prot, flags, fd, offset);
}

static struct {
    void *(*body)(void *);
    injection inherited;
} heir;

static void *run_heir(void *argument)
{
    own = heir.inherited;
    void *const result = heir.body(argument);
    injection_end();
    return result;
}

STAND_IN int pthread_create(pthread_t *newthread, const pthread_attr_t *attr,
                            void *(*start_routine)(void *), void *arg)
{
    if (refuses(false))
        return EAGAIN;
    if (for_heir.begun && threads_before_heir-- == 0) {
        heir.body = start_routine;
        heir.inherited = for_heir;
        for_heir.begun = false;
        start_routine = run_heir;
    }
    return NEXT(pthread_create)(newthread, attr, start_routine, arg);
}

/* ---- Descriptors ---------------------------------------------------------------------------- */

STAND_IN int open(const char *file, int oflag, ...)
{
    va_list arguments;
    va_start(arguments, oflag);
    const mode_t mode = oflag & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return refuses(true) ? -1 : NEXT(open)(file, oflag, mode);
}

STAND_IN int fcntl(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    void *const argument = va_arg(arguments, void *);
    va_end(arguments);
    return cmd == F_DUPFD_CLOEXEC && refuses(true) ? -1 : NEXT(fcntl)(fd, cmd, argument);
}

STAND_IN FILE *fopen(const char *filename, const char *modes)
{
    return refuses(true) ? NULL : NEXT(fopen)(filename, modes);
}

STAND_IN int socket(int domain, int type, int protocol)
{
    return refuses(true) ? -1 : NEXT(socket)(domain, type, protocol);
}

STAND_IN int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags)
{
    return refuses(true) ? -1 : NEXT(accept4)(fd, addr, addr_len, flags);
}

STAND_IN int eventfd(unsigned count, int flags)
{
    return refuses(true) ? -1 : NEXT(eventfd)(count, flags);
}

STAND_IN int memfd_create(const char *name, unsigned flags)
{
    return refuses(true) ? -1 : NEXT(memfd_create)(name, flags);
}

/* ---- Leaks ---------------------------------------------------------------------------------- */

resources resources_held(void)
{
    resources now = {0};
    DIR *const descriptors = opendir("/proc/self/fd");
    FILE *const maps = fopen("/proc/self/maps", "r");
    if (!descriptors || !maps)
        abort();
    while (readdir(descriptors))
        now.descriptors++;
    for (char line[4400]; fgets(line, sizeof line, maps);)
        now.shared_mappings +=
            line[strcspn(line, " ") + sizeof "rwx"] == 's' || strstr(line, "/memfd:");
    closedir(descriptors);
    fclose(maps);
#ifndef __SANITIZE_ADDRESS__
    now.blocks = blocks;
#endif
    return now;
}

bool resources_are_still(resources before)
{
    const resources now = resources_held();
    if (memcmp(&now, &before, sizeof now) == 0)
        return true;
    fprintf(stderr, "leaked %ld blocks, %ld descriptors and %ld shared mappings\n",
            now.blocks - before.blocks, now.descriptors - before.descriptors,
            now.shared_mappings - before.shared_mappings);
    return false;
}
