/* Takes memory that other processes map away from them, after a failure.
 *
 * A peer may be stopped in the middle of a copy when the world fails. So a rank keeps a private
 * mapping of such memory, which costs only addresses, and can then put that in the shared one's
 * place. Nothing is copied or lost, even if other threads are at work there: a page shows the
 * shared memory until it is first written, and is this process's alone from then on. */
#include "single_copy.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

bool exposure_open(inmem *self, exposure *opened, char *base, size_t bytes, int descriptor,
                   off_t offset)
{
    char *const spare = self->one_process ? NULL
                                          : mmap(NULL, bytes, PROT_NONE,
                                                 MAP_PRIVATE | MAP_NORESERVE, descriptor, offset);
    if (spare == MAP_FAILED)
        return false;
    *opened = (exposure){base, bytes, spare, self->exposures, &self->exposures};
    if (opened->next)
        opened->next->link = &opened->next;
    self->exposures = opened;
    return true;
}

void exposure_close(exposure *closed)
{
    if (!closed->link)
        return;
    *closed->link = closed->next;
    if (closed->next)
        closed->next->link = closed->link;
    if (closed->spare)
        (void)munmap(closed->spare, closed->bytes);
}

/* Libraries that cache pinned pages hook libc's calls. They hear of the change from madvise(),
 * which loses nothing in shared memory, since the mremap() of UCX 1.13 passes on a stray address.
 */
static bool make_private(exposure *each)
{
    if (!each->spare)
        return true;
    if (mprotect(each->spare, each->bytes, PROT_READ | PROT_WRITE) != 0)
        return false;
    (void)madvise(each->base, each->bytes, MADV_DONTNEED);
    if (syscall(SYS_mremap, each->spare, each->bytes, each->bytes,
                (long)(MREMAP_MAYMOVE | MREMAP_FIXED), each->base) == -1)
        return false;
    each->spare = NULL;
    return true;
}

/* Writes to each page that the peer may yet change, without changing it. */
static void copy_pages(const exposure *each, uintptr_t claim)
{
    const size_t start = claim - (uintptr_t)each->base;
    if (start >= each->bytes)
        return;
    const size_t end = smaller(start + CLAIM_BYTES, each->bytes);
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t offset = start / page * page; offset < end; offset += page)
        (void)__atomic_fetch_add((volatile char *)each->base + offset, 0, __ATOMIC_RELAXED);
}

bool exposures_withdraw(const inmem *self, uintptr_t claim)
{
    for (exposure *each = self->exposures; each; each = each->next) {
        if (!make_private(each))
            return false;
        copy_pages(each, claim);
    }
    return true;
}
