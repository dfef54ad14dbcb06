/* A host's lowest rank makes the flag in a file with no name, which all open through /proc.
 *
 * Each rank locks one byte of it. The lock belongs to the open file, which only the rank's mapping
 * keeps open, and no child inherits that. So it ends exactly when the rank's memory does. */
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

static struct flock lock_of(int local_rank)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = local_rank, .l_len = 1};
}

static offer make(size_t bytes)
{
    struct stat file = {0};
    const int descriptor = memfd_create("ferry-ucx", MFD_CLOEXEC);
    if (descriptor >= 0 && ftruncate(descriptor, (off_t)bytes) == 0)
        (void)fstat(descriptor, &file);
    return (offer){file.st_dev, file.st_ino, getpid(), descriptor};
}

static int open_offered(const offer *offered)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", offered->pid, offered->descriptor);
    struct stat file;
    if (stat(path, &file) != 0 || file.st_dev != offered->device || file.st_ino != offered->inode)
        return -1;
    return open(path, O_RDWR | O_CLOEXEC);
}

static bool take(host_alarm *alarm, const offer *offered, int local_rank, int peer)
{
    const int locked = open_offered(offered);
    if (locked < 0)
        return false;
    struct flock lock = lock_of(local_rank);
    void *page = fcntl(locked, F_OFD_SETLK, &lock) == 0
                     ? mmap(NULL, bytes_of(alarm), PROT_READ | PROT_WRITE, MAP_SHARED, locked, 0)
                     : MAP_FAILED;
    close(locked);
    if (page == MAP_FAILED)
        return false;
    alarm->page = page;
    alarm->descriptor = open_offered(offered);
    alarm->own = &alarm->page->claims[local_rank];
    alarm->own->peer = peer;
    alarm_claim_end(alarm);
    alarm->blinded = blinded_hire();
    return alarm->descriptor >= 0 && alarm->blinded &&
           madvise(page, bytes_of(alarm), MADV_DONTFORK) == 0;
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
    int local_rank = 0;
    for (int rank = view->size - 1; rank >= 0; rank--) {
        if (view->hosts[rank] != view->hosts[view->rank])
            continue;
        maker = rank;
        alarm->ranks++;
        local_rank += rank < view->rank;
    }

    const offer mine = view->rank == maker ? make(bytes_of(alarm)) : (offer){.descriptor = -1};
    ferry_status status = view->instance->core->allgather(view, &mine, offers, sizeof mine);
    uint64_t lacking = status != FERRY_OK || !take(alarm, &offers[maker], local_rank, view->rank);
    if (status == FERRY_OK)
        status = exchange_greatest(view, &lacking);
    if (status == FERRY_OK && lacking)
        view->instance->core->log(view->instance, FERRY_LOG_INFO,
                                  "long messages on a host are copied twice, since a rank is "
                                  "refused a peer's /proc/PID/fd, a thread or a seccomp filter");
    if (status != FERRY_OK || lacking)
        alarm_close(alarm);
    if (mine.descriptor >= 0)
        close(mine.descriptor);
    free(offers);
    return status;
}

void alarm_close(host_alarm *alarm)
{
    if (!alarm->page)
        return;
    munmap(alarm->page, bytes_of(alarm));
    if (alarm->descriptor >= 0)
        close(alarm->descriptor);
    blinded_dismiss(alarm->blinded);
    alarm->page = NULL;
}

static bool is_in_the_way(const host_alarm *alarm, int local_rank, bool has_sends_to_read)
{
    const int touches = atomic_load(&alarm->page->claims[local_rank].touches);
    struct flock lock = lock_of(local_rank);
    return (touches == alarm->own->peer || (touches == TOUCHES_SENDS && has_sends_to_read)) &&
           fcntl(alarm->descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void alarm_raise(const host_alarm *alarm, const ferry_instance *instance,
                 bool (*sends_to)(const ferry_instance *instance, int peer))
{
    if (!alarm->page)
        return;
    atomic_store(&alarm->page->raised, true);

    int64_t warning_due = now() + WARN_AFTER;
    for (int rank = 0; rank < alarm->ranks; rank++) {
        const int peer = alarm->page->claims[rank].peer;
        while (is_in_the_way(alarm, rank, sends_to(instance, peer))) {
            usleep(NAP_MICROSECONDS);
            if (now() < warning_due)
                continue;
            warning_due = INT64_MAX;
            instance->core->log(instance, FERRY_LOG_WARNING,
                                "the world has failed, but rank %d may be copying this rank's "
                                "memory; if it is stopped, resume or kill it, or set `timeout`",
                                instance->world_ranks[peer]);
        }
    }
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
