/* Gives the ranks of one host a window in memory that they share. MPI_Win_allocate_shared() would
 * too, but where /dev/shm has no room, Open MPI's hangs and MPICH's ends in SIGBUS. */
#include "instance.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct shared_window {
    char *mapping; /* or MAP_FAILED */
    size_t bytes;
    size_t offsets[]; /* for each rank: where its locks begin, which its part follows */
};

static ferry_status vote_on(ferry_view *view, bool is_done)
{
    return core->vote(
        view, is_done ? FERRY_OK
                      : core->error(FERRY_DECLINED,
                                    "a timeout or a limit keeps the ranks from sharing memory"));
}

/* Past `ulimit -f` the kernel would not refuse, but kill the process. */
static bool create_file(size_t bytes, int *descriptor)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes > limit.rlim_cur)
        return false;
    *descriptor = memfd_create("ferry", MFD_CLOEXEC);
    return *descriptor >= 0 && ftruncate(*descriptor, (off_t)bytes) == 0;
}

static ferry_status map(shared_window *self, ferry_view *view)
{
    int descriptor = -1;
    /* After a timeout no peer may write to a window, and only messages can promise that. */
    ferry_status status =
        vote_on(view, !instance_of(view)->staged &&
                          (view->rank != 0 || create_file(self->bytes, &descriptor)));
    if (status == FERRY_OK)
        status = core->share_descriptor(view, 0, &descriptor);
    if (status == FERRY_OK) {
        self->mapping = mmap(NULL, self->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        status = vote_on(view, self->mapping != MAP_FAILED);
    }
    if (descriptor >= 0)
        close(descriptor);
    return status;
}

/* Each rank has pages of its own, which can then lie in the memory that is nearest to it. */
static ferry_status lay_out(shared_window *self, const ferry_region *region)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t mine = (FERRY_PART_LOCK_BYTES + region->bytes + page - 1) / page * page;
    const ferry_status status = core->allgather(region->view, &mine, self->offsets, sizeof mine);
    for (int rank = 0; status == FERRY_OK && rank < region->view->size; rank++) {
        const size_t bytes = self->offsets[rank];
        self->offsets[rank] = self->bytes;
        self->bytes += bytes;
    }
    return status;
}

ferry_status shared_create(const ferry_region *region, shared_window **made)
{
    shared_window *self = calloc(1, sizeof *self + (size_t)region->view->size * sizeof(size_t));
    if (!self)
        return core->error(FERRY_ERR_RESOURCE, "no memory for a window");
    self->mapping = MAP_FAILED;
    ferry_status status = lay_out(self, region);
    if (status == FERRY_OK)
        status = map(self, region->view);
    if (status == FERRY_OK)
        *made = self;
    else
        shared_free(self);
    return status;
}

char *shared_part(const shared_window *self, int rank)
{
    return self->mapping + self->offsets[rank] + FERRY_PART_LOCK_BYTES;
}

void shared_free(shared_window *self)
{
    if (self->mapping != MAP_FAILED)
        munmap(self->mapping, self->bytes);
    free(self);
}
