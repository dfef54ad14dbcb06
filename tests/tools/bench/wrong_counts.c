/* Preloaded, it makes the calls of unknown length give the right data with a wrong last count. */
#include <ferry/ferry.h>

#include <dlfcn.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

ferry_status ferry_bcast_alloc(ferry_comm *comm, const void *in, size_t count, void **out,
                               size_t *out_count, ferry_type type, int root)
{
    const ferry_status status =
        REAL(ferry_bcast_alloc)(comm, in, count, out, out_count, type, root);
    ++*out_count;
    return status;
}

ferry_status ferry_gather_alloc(ferry_comm *comm, const void *in, size_t count, void **out,
                                size_t *counts, ferry_type type, int root)
{
    const ferry_status status = REAL(ferry_gather_alloc)(comm, in, count, out, counts, type, root);
    counts[ferry_size(comm) - 1]++;
    return status;
}

/* This one leaves the count as it was. */
ferry_status ferry_allgather_alloc(ferry_comm *comm, const void *in, size_t count, void **out,
                                   size_t *counts, ferry_type type)
{
    const size_t before = counts[ferry_size(comm) - 1];
    const ferry_status status = REAL(ferry_allgather_alloc)(comm, in, count, out, counts, type);
    counts[ferry_size(comm) - 1] = before;
    return status;
}
