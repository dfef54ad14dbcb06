/* A host's lowest rank makes the flag in a file with no name, which the others open through /proc.
 */
#include "alarm.h"

#include "clock.h"
#include "exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WARN_AFTER SECOND

enum { PIECE_BYTES = 1 << 20, NAP_MICROSECONDS = 1000 };

typedef struct {
    uint64_t device, inode; /* since the pid may mean another process in another container */
    int32_t pid, descriptor;
} offer;

static size_t bytes_of(const host_alarm *alarm)
{
    return sizeof *alarm->page + (size_t)alarm->ranks * sizeof *alarm->page->claims;
}

static alarm_page *map(int descriptor, size_t bytes)
{
    void *page = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return page == MAP_FAILED ? NULL : page;
}

static alarm_page *make(offer *made, size_t bytes)
{
    struct stat file;
    made->pid = getpid();
    made->descriptor = memfd_create("ferry-ucx", MFD_CLOEXEC);
    if (made->descriptor < 0 || ftruncate(made->descriptor, (off_t)bytes) != 0 ||
        fstat(made->descriptor, &file) != 0)
        return NULL;
    made->device = file.st_dev;
    made->inode = file.st_ino;
    return map(made->descriptor, bytes);
}

static alarm_page *take(const offer *offered, size_t bytes)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", offered->pid, offered->descriptor);
    struct stat file;
    if (stat(path, &file) != 0 || file.st_dev != offered->device || file.st_ino != offered->inode)
        return NULL;
    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    alarm_page *page = map(descriptor, bytes);
    close(descriptor);
    return page;
}

static alarm_claim *own_claim(const host_alarm *alarm)
{
    return &alarm->page->claims[alarm->local_rank];
}

static bool make_claim(alarm_claim *claim, int peer)
{
    claim->peer = peer;
    claim->touches = TOUCHES_NOTHING;
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    const int error = pthread_mutex_init(&claim->lock, &kind);
    pthread_mutexattr_destroy(&kind);
    return error == 0;
}

ferry_status alarm_open(ferry_view *view, host_alarm *alarm)
{
    *alarm = (host_alarm){.page = NULL};
    if (view->host_count == view->size)
        return FERRY_OK;
    offer *offers = calloc((size_t)view->size, sizeof *offers);
    if (!offers)
        return out_of_memory(view->instance, "the ranks' addresses");
    int maker = 0;
    for (int rank = view->size - 1; rank >= 0; rank--) {
        if (view->hosts[rank] != view->hosts[view->rank])
            continue;
        maker = rank;
        alarm->ranks++;
        alarm->local_rank += rank < view->rank;
    }

    offer mine = {.descriptor = -1};
    if (view->rank == maker)
        alarm->page = make(&mine, bytes_of(alarm));
    ferry_status status = view->instance->core->allgather(view, &mine, offers, sizeof mine);
    if (status == FERRY_OK && view->rank != maker)
        alarm->page = take(&offers[maker], bytes_of(alarm));
    uint64_t lacking = !alarm->page || !make_claim(own_claim(alarm), view->rank);
    if (status == FERRY_OK)
        status = exchange_greatest(view, &lacking);
    if (status != FERRY_OK || lacking)
        alarm_close(alarm);
    if (mine.descriptor >= 0)
        close(mine.descriptor);
    free(offers);
    return status;
}

void alarm_close(host_alarm *alarm)
{
    if (alarm->page)
        munmap(alarm->page, bytes_of(alarm));
    alarm->page = NULL;
}

static bool try_lock(alarm_claim *claim)
{
    const int error = pthread_mutex_trylock(&claim->lock);
    return error == 0 || (error == EOWNERDEAD && pthread_mutex_consistent(&claim->lock) == 0);
}

static bool is_in_the_way(alarm_claim *claim, int own_peer, bool has_sends_to_read)
{
    const int touches = atomic_load(&claim->touches);
    if (touches != own_peer && !(touches == TOUCHES_SENDS && has_sends_to_read))
        return false;
    if (!try_lock(claim))
        return true;
    pthread_mutex_unlock(&claim->lock);
    return false;
}

void alarm_raise(const host_alarm *alarm, const ferry_instance *instance,
                 bool (*sends_to)(const ferry_instance *instance, int peer))
{
    if (!alarm->page)
        return;
    atomic_store(&alarm->page->raised, true);

    int64_t warning_due = now() + WARN_AFTER;
    for (int rank = 0; rank < alarm->ranks; rank++) {
        alarm_claim *claim = &alarm->page->claims[rank];
        while (is_in_the_way(claim, instance->peer, sends_to(instance, claim->peer))) {
            usleep(NAP_MICROSECONDS);
            if (now() < warning_due)
                continue;
            warning_due = INT64_MAX;
            instance->core->log(instance, FERRY_LOG_WARNING,
                                "the world has failed, but rank %d may be copying this rank's "
                                "memory; if it is stopped, resume or kill it, or set `timeout`",
                                instance->world_ranks[claim->peer]);
        }
    }
}

bool alarm_claim_begin(const host_alarm *alarm, int touches)
{
    alarm_claim *claim = own_claim(alarm);
    /* Another rank takes the lock only after raising the flag. */
    if (alarm_is_raised(alarm) || !try_lock(claim))
        return false;
    atomic_store(&claim->touches, touches);
    if (!alarm_is_raised(alarm))
        return true;
    alarm_claim_end(alarm);
    return false;
}

void alarm_claim_end(const host_alarm *alarm)
{
    atomic_store_explicit(&own_claim(alarm)->touches, TOUCHES_NOTHING, memory_order_release);
    pthread_mutex_unlock(&own_claim(alarm)->lock);
}

bool alarm_copy(const host_alarm *alarm, int peer, char *to, const char *from, size_t bytes)
{
    if (!alarm_claim_begin(alarm, peer))
        return false;
    size_t done = 0;
    for (; done < bytes && !alarm_is_raised(alarm); done += PIECE_BYTES)
        memcpy(to + done, from + done, bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES);
    alarm_claim_end(alarm);
    return done >= bytes;
}
