/* Patterns of collectives. The root is rank 0 unless the name says that it rotates. */
#include "race.h"

enum { ROOT = 0, AT_ONCE = 8 };

static void finish(const heat *now)
{
    if (now->request)
        layer_wait(now->request);
}

static void barrier(heat *now)
{
    layer_barrier(now->on, now->request);
    finish(now);
}

static void bcast_from(const heat *now, int root)
{
    if (now->rank == root)
        write_share(now, now->in, now->count, 0);
    layer_bcast(now->on, now->in, now->count, root, now->request);
    finish(now);
    if (now->rank != root)
        read_share(now, now->in, now->count, 0, root);
}

static void bcast(heat *now)
{
    bcast_from(now, ROOT);
}

static void bcast_rotating(heat *now)
{
    bcast_from(now, now->turn % now->size);
}

/* Only the root knows the length. */
static void bcast_unknown(heat *now)
{
    const size_t count = now->rank == ROOT ? now->count : 0;
    write_share(now, now->in, count, 0);
    float *const out = layer_bcast_unknown(now->on, now->in, count, ROOT);
    read_share(now, out, now->count, 0, ROOT);
    free(out);
}

/* ---- Reductions ----------------------------------------------------------------------------- */

static void allreduce(heat *now)
{
    write_share(now, now->in, now->count, 0);
    layer_allreduce(now->on, now->in, now->out, now->count, now->op, now->request);
    finish(now);
    read_sum(now, now->out, now->count, 0, now->size);
}

static void begin_user(heat *now)
{
    layer_op_create(&now->op);
}

static void end_user(heat *now)
{
    layer_op_free(&now->op);
}

static void allreduce_in_place(heat *now)
{
    write_share(now, now->in, now->count, 0);
    layer_allreduce(now->on, LAYER_IN_PLACE(now->in), now->in, now->count, now->op, NULL);
    read_sum(now, now->in, now->count, 0, now->size);
}

static void allreduce_late(heat *now)
{
    if (now->turn % now->size == now->rank)
        compute(now);
    allreduce(now);
}

/* Each share is summed by a call of its own, and all are outstanding at once. */
static void start_allreduces(heat *now)
{
    for (int i = 0; i < now->what->shares; i++) {
        float *const in = share_of(now, now->in, i);
        layer_request *const request = &now->requests[i];
        write_share(now, in, now->count, i);
        layer_allreduce(now->on, in, share_of(now, now->out, i), now->count, now->op, request);
    }
}

static void finish_allreduces(heat *now)
{
    layer_waitall(now->what->shares, now->requests);
    for (int i = 0; i < now->what->shares; i++)
        read_sum(now, share_of(now, now->out, i), now->count, i, now->size);
}

static void allreduce_overlap(heat *now)
{
    start_allreduces(now);
    compute(now);
    finish_allreduces(now);
}

static void allreduce_many(heat *now)
{
    start_allreduces(now);
    finish_allreduces(now);
}

static void reduce(heat *now)
{
    write_share(now, now->in, now->count, 0);
    layer_reduce(now->on, now->in, now->out, now->count, ROOT, now->request);
    finish(now);
    if (now->rank == ROOT)
        read_sum(now, now->out, now->count, 0, now->size);
}

static void scan(heat *now)
{
    write_share(now, now->in, now->count, 0);
    layer_scan(now->on, now->in, now->out, now->count, now->request);
    finish(now);
    read_sum(now, now->out, now->count, 0, now->rank + 1);
}

static void exscan(heat *now)
{
    write_share(now, now->in, now->count, 0);
    layer_exscan(now->on, now->in, now->out, now->count, now->request);
    finish(now);
    if (now->rank > 0)
        read_sum(now, now->out, now->count, 0, now->rank);
}

/* ---- A share for each rank: a pattern makes the v form of its call if it has unequal ones --- */

/* Shares are whole, three quarters and half, in turn from `first`. */
static void lay_out(heat *now, bool equal, int first)
{
    layer_count offset = 0;
    for (int rank = 0; rank < now->size; offset += now->counts[rank++]) {
        const size_t quarters_less = equal ? 0 : (size_t)(first + rank) % 3;
        now->counts[rank] = (layer_count)(now->count - now->count * quarters_less / 4);
        now->offsets[rank] = offset;
    }
}

static void equal(heat *now)
{
    lay_out(now, true, 0);
}

static void unequal(heat *now)
{
    lay_out(now, false, 0);
}

/* Two ranks send each other the same amount, so one layout serves both sides. */
static void unequal_pairs(heat *now)
{
    lay_out(now, false, now->rank);
}

static bool is_equal(const heat *now)
{
    return now->what->begin == equal;
}

static size_t count_of(const heat *now, int rank)
{
    return (size_t)now->counts[rank];
}

static void write_shares(const heat *now, float *data)
{
    for (int rank = 0; rank < now->size; rank++)
        write_share(now, data + now->offsets[rank], count_of(now, rank), rank);
}

static void read_shares(const heat *now, const float *data, int share)
{
    for (int rank = 0; rank < now->size; rank++)
        read_share(now, data + now->offsets[rank], count_of(now, rank), share, rank);
}

static void reduce_scatter(heat *now)
{
    write_shares(now, now->in);
    if (is_equal(now))
        layer_reduce_scatter(now->on, now->in, now->out, now->count, now->request);
    else
        layer_reduce_scatterv(now->on, now->in, now->out, now->counts, now->request);
    finish(now);
    read_sum(now, now->out, count_of(now, now->rank), now->rank, now->size);
}

static void allgather(heat *now)
{
    const size_t mine = count_of(now, now->rank);
    write_share(now, now->in, mine, 0);
    if (is_equal(now))
        layer_allgather(now->on, now->in, now->out, mine, now->request);
    else
        layer_allgatherv(now->on, now->in, mine, now->out, now->counts, now->offsets, now->request);
    finish(now);
    read_shares(now, now->out, 0);
}

static void allgather_in_place(heat *now)
{
    float *const mine = share_of(now, now->out, now->rank);
    write_share(now, mine, now->count, 0);
    layer_allgather(now->on, LAYER_IN_PLACE(mine), now->out, now->count, NULL);
    read_shares(now, now->out, 0);
}

static void allgather_unknown(heat *now)
{
    const size_t mine = count_of(now, now->rank);
    write_share(now, now->in, mine, 0);
    float *const out = layer_allgather_unknown(now->on, now->in, mine);
    read_shares(now, out, 0);
    free(out);
}

static void gather(heat *now)
{
    const size_t mine = count_of(now, now->rank);
    write_share(now, now->in, mine, 0);
    if (is_equal(now))
        layer_gather(now->on, now->in, now->out, mine, ROOT, now->request);
    else
        layer_gatherv(now->on, now->in, mine, now->out, now->counts, now->offsets, ROOT,
                      now->request);
    finish(now);
    if (now->rank == ROOT)
        read_shares(now, now->out, 0);
}

static void scatter(heat *now)
{
    const size_t mine = count_of(now, now->rank);
    if (now->rank == ROOT)
        write_shares(now, now->in);
    if (is_equal(now))
        layer_scatter(now->on, now->in, now->out, mine, ROOT, now->request);
    else
        layer_scatterv(now->on, now->in, now->counts, now->offsets, now->out, mine, ROOT,
                       now->request);
    finish(now);
    read_share(now, now->out, mine, now->rank, ROOT);
}

static void alltoall(heat *now)
{
    write_shares(now, now->in);
    if (is_equal(now))
        layer_alltoall(now->on, now->in, now->out, now->count, now->request);
    else
        layer_alltoallv(now->on, now->in, now->out, now->counts, now->offsets, now->request);
    finish(now);
    read_shares(now, now->out, now->rank);
}

static void alltoall_in_place(heat *now)
{
    write_shares(now, now->out);
    layer_alltoall(now->on, LAYER_IN_PLACE(now->out), now->out, now->count, NULL);
    read_shares(now, now->out, now->rank);
}

#define ONE_SHARE .shares = 1, .lengths = 4
#define ALL_SHARES(layout) .shares = SHARE_A_RANK, .lengths = 4, .begin = (layout)

static const pattern patterns[] = {
    {"barrier", barrier, .has_twin = true},
    {"bcast", bcast, ONE_SHARE, .has_twin = true},
    {"bcast-rotating", bcast_rotating, ONE_SHARE},
    {"bcast-unknown", bcast_unknown, .shares = 1, .lengths = 2},
    {"allreduce", allreduce, ONE_SHARE, .has_twin = true},
    {"allreduce-inplace", allreduce_in_place, ONE_SHARE},
    {"allreduce-user", allreduce, ONE_SHARE, begin_user, end_user},
    {"allreduce-late", allreduce_late, .shares = 1, .lengths = 2},
    {"allreduce-overlap", allreduce_overlap, .shares = 1, .lengths = 2},
    {"allreduce-many", allreduce_many, .shares = AT_ONCE, .lengths = 2, .longest = 400000},
    {"reduce", reduce, ONE_SHARE, .has_twin = true},
    {"scan", scan, ONE_SHARE, .has_twin = true},
    {"exscan", exscan, ONE_SHARE, .has_twin = true},
    {"reduce_scatter", reduce_scatter, ALL_SHARES(equal), .has_twin = true},
    {"reduce_scatterv", reduce_scatter, ALL_SHARES(unequal), .has_twin = true},
    {"allgather", allgather, ALL_SHARES(equal), .has_twin = true},
    {"allgather-inplace", allgather_in_place, ALL_SHARES(equal)},
    {"allgatherv", allgather, ALL_SHARES(unequal), .has_twin = true},
    {"allgatherv-unknown", allgather_unknown, .shares = 1, .lengths = 2, unequal},
    {"gather", gather, ALL_SHARES(equal), .has_twin = true},
    {"gatherv", gather, ALL_SHARES(unequal), .has_twin = true},
    {"scatter", scatter, ALL_SHARES(equal), .has_twin = true},
    {"scatterv", scatter, ALL_SHARES(unequal), .has_twin = true},
    {"alltoall", alltoall, ALL_SHARES(equal), .has_twin = true},
    {"alltoall-inplace", alltoall_in_place, .shares = SHARE_A_RANK, .lengths = 2, equal},
    {"alltoallv", alltoall, ALL_SHARES(unequal_pairs), .has_twin = true},
    {0},
};

const subject collectives = {"collectives", .patterns = patterns};
