/* Entry points whose receivers do not know the lengths: one collective for those, one for the data.
 * A rank that has no memory for its result fails the world, so that nobody waits for it. The
 * result is for free(), so on a device communicator too it is host memory. */
#include "api/check.h"
#include "base/copy.h"
#include "comm/device.h"
#include "comm/internal.h"
#include "fault/timeout.h"

#include <stdlib.h>

#define SIZE_TYPE FERRY_TYPE_OF((size_t *)NULL)

static ferry_status check_input(const char *call, const void *in, size_t count, ferry_type type)
{
    size_t bytes = 0;
    if (ferry_type_size(type) == 0)
        return REFUSE(call, "%#x is not a ferry_type", type);
    TRY(check_size(call, count, ferry_type_size(type), &bytes));
    return check_buffer(call, in, bytes, "the input");
}

/* Makes room for the sum of n counts. */
static ferry_status allocate(const char *call, ferry_comm *comm, const size_t *counts, int n,
                             ferry_type type, void **result)
{
    size_t total = 0;
    for (int i = 0; i < n; i++)
        if (__builtin_add_overflow(total, counts[i], &total))
            total = SIZE_MAX;
    if (total == 0)
        return FERRY_OK;
    *result = reallocarray(NULL, total, ferry_type_size(type));
    if (*result)
        return FERRY_OK;
    (void)error_set(FERRY_ERR_RESOURCE, "out of memory for a result of %zu %s", total,
                    ferry_type_name(type));
    return fail_world_on_error(comm, call, FERRY_ERR_RESOURCE);
}

/* Sets *copy to a device communicator's input, in host memory that the caller frees. */
static ferry_status fetch(const char *call, ferry_comm *comm, const void *in, size_t count,
                          ferry_type type, void **copy)
{
    TRY(allocate(call, comm, &count, 1, type, copy));
    return device_download(comm, *copy, in, count * ferry_type_size(type));
}

/* Leaves the world, and gives the result to the program or frees it. */
static ferry_status conclude(ferry_comm *comm, ferry_status status, void *result, void **out)
{
    status = world_leave(comm->world, status);
    if (status != FERRY_OK)
        free(result);
    else if (out)
        *out = result;
    return status;
}

static ferry_status bcast(ferry_comm *comm, const void *in, size_t *count, void **result,
                          ferry_type type, int root)
{
    const char *const call = "bcast_alloc";
    const size_t given = comm->rank == root ? *count : 0;
    TRY(comm->on_device ? fetch(call, comm, in, given, type, result)
                        : allocate(call, comm, &given, 1, type, result));
    if (!comm->on_device && *result)
        copy_in_pieces(*result, in, given * ferry_type_size(type));
    TRY(ferry_bcast(comm_host(comm), count, 1, SIZE_TYPE, root));
    if (comm->rank != root)
        TRY(allocate(call, comm, count, 1, type, result));
    return ferry_bcast(comm_host(comm), *result, *count, type, root);
}

ferry_status ferry_bcast_alloc(ferry_comm *comm, const void *in, size_t count, void **out,
                               size_t *out_count, ferry_type type, int root)
{
    const char *const call = "bcast_alloc";
    WAITING_IN(call);
    if (out_count)
        *out_count = 0;
    TRY(check_given(call, out, "the place for the result"));
    *out = NULL;
    TRY(check_given(call, out_count, "the place for the count"));
    TRY(check_given(call, comm, "the communicator"));
    TRY(check_rank(call, comm, root, "the root"));
    TRY(check_input(call, in, comm->rank == root ? count : 0, type));

    TRY(world_enter(comm->world));
    void *result = NULL;
    const ferry_status status = bcast(comm, in, &count, &result, type, root);
    if (status == FERRY_OK)
        *out_count = count;
    return conclude(comm, status, result, out);
}

/* With a NULL `root`, to all. */
static ferry_status gather(const char *call, ferry_comm *comm, const void *in, size_t count,
                           void **result, size_t *counts, ferry_type type, const int *root)
{
    TRY(root ? ferry_gather(comm, &count, counts, 1, SIZE_TYPE, *root)
             : ferry_allgather(comm, &count, counts, 1, SIZE_TYPE));
    if (!root || *root == comm->rank)
        TRY(allocate(call, comm, counts, comm->size, type, result));
    return root ? ferry_gatherv(comm, in, count, *result, counts, NULL, type, *root)
                : ferry_allgatherv(comm, in, count, *result, counts, NULL, type);
}

static ferry_status check_and_gather(const char *call, ferry_comm *comm, const void *in,
                                     size_t count, void **out, size_t *counts, ferry_type type,
                                     const int *root)
{
    WAITING_IN(call);
    if (out)
        *out = NULL;
    TRY(check_given(call, comm, "the communicator"));
    if (root)
        TRY(check_rank(call, comm, *root, "the root"));
    TRY(check_input(call, in, count, type));
    if (!root || *root == comm->rank) {
        TRY(check_given(call, out, "the place for the result"));
        TRY(check_given(call, counts, "the array of counts"));
    }

    TRY(world_enter(comm->world));
    void *copy = NULL;
    void *result = NULL;
    ferry_status status = comm->on_device ? fetch(call, comm, in, count, type, &copy) : FERRY_OK;
    if (status == FERRY_OK)
        status =
            gather(call, comm_host(comm), copy ? copy : in, count, &result, counts, type, root);
    free(copy);
    return conclude(comm, status, result, out);
}

ferry_status ferry_gather_alloc(ferry_comm *comm, const void *in, size_t count, void **out,
                                size_t *counts, ferry_type type, int root)
{
    return check_and_gather("gather_alloc", comm, in, count, out, counts, type, &root);
}

ferry_status ferry_allgather_alloc(ferry_comm *comm, const void *in, size_t count, void **out,
                                   size_t *counts, ferry_type type)
{
    return check_and_gather("allgather_alloc", comm, in, count, out, counts, type, NULL);
}
