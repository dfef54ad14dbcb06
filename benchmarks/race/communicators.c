/* Patterns that make a communicator of all ranks, sum one number on it, and free it. */
#include "race.h"

static void use_and_free(const heat *now, layer_comm *made, int rank)
{
    float sum = 0;
    write_share(now, &sum, 1, 0);
    layer_allreduce(*made, LAYER_IN_PLACE(&sum), &sum, 1, LAYER_SUM, NULL);
    read_sum(now, &sum, 1, 0, now->size);
    if (layer_rank(*made) != rank)
        fail_check(now);
    layer_comm_free(made);
}

static int mirrored(const heat *now, int rank)
{
    return now->size - 1 - rank;
}

static void duplicate(heat *now)
{
    layer_comm made;
    layer_dup(now->on, &made);
    use_and_free(now, &made, now->rank);
}

static void split(heat *now)
{
    layer_comm made;
    layer_split(now->on, 0, mirrored(now, now->rank), &made);
    use_and_free(now, &made, mirrored(now, now->rank));
}

#ifdef LAYER_HAS_CREATE
static void create(heat *now)
{
    layer_comm made;
    int ranks[RANKS_MAX] = {0};
    for (int rank = 0; rank < now->size; rank++)
        ranks[rank] = mirrored(now, rank);
    layer_create(now->on, ranks, now->size, &made);
    use_and_free(now, &made, mirrored(now, now->rank));
}
#endif

static const pattern patterns[] = {
    {"dup", .step = duplicate},
    {"split", .step = split},
#ifdef LAYER_HAS_CREATE
    {"create", .step = create},
#endif
    {0},
};

const subject communicators = {"communicators", .patterns = patterns};
