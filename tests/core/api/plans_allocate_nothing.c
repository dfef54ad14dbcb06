/* From its first run on, a plan makes the core allocate nothing, whatever its size. On inmem nobody
 * else does either; the libraries under other transports are their own masters. */
#include "allocations.h"
#include "harness.h"

enum { CAPACITY = 1 << 17, MOST_RANKS = 16, PLANS = 6 };

static void add(const void *left, void *right, size_t count, ferry_type type, void *context)
{
    (void)type, (void)context;
    for (size_t i = 0; i < count; i++)
        ((int64_t *)right)[i] += ((const int64_t *)left)[i];
}

int main(void)
{
    allocations_find_core();
    ferry_comm *world;
    CHECK_OK(ferry_init(NULL, &world));
    const int size = ferry_size(world);
    CHECK(size > 1 && size <= MOST_RANKS);
    size_t counts[MOST_RANKS];
    for (int rank = 0; rank < size; rank++)
        counts[rank] = CAPACITY;

    ferry_op op;
    ferry_plan *plans[PLANS];
    const long before_creating = allocations.by_core;
    CHECK_OK(ferry_op_create("add", add, NULL, &op));
    CHECK_OK(ferry_plan_allreduce(world, CAPACITY, FERRY_FLOAT32, FERRY_SUM, &plans[0]));
    CHECK_OK(ferry_plan_allreduce(world, CAPACITY, FERRY_BFLOAT16, FERRY_AVG, &plans[1]));
    CHECK_OK(ferry_plan_allreduce(world, CAPACITY, FERRY_OPAQUE(8), op, &plans[2]));
    CHECK_OK(ferry_plan_allgather(world, CAPACITY, FERRY_INT32, &plans[3]));
    CHECK_OK(ferry_plan_allreduce(world, CAPACITY, FERRY_FLOAT64, FERRY_SUM, &plans[4]));
    CHECK_OK(ferry_plan_allgatherv(world, counts, FERRY_INT32, &plans[5]));
    CHECK(allocations.by_core > before_creating); /* the counting works */

    const struct allocations before = allocations;
    for (size_t count = 0; count <= CAPACITY; count = count == 0 ? 2 : count * 4) {
        for (int rank = 0; rank < size; rank++)
            counts[rank] = count >> rank;
        for (int i = 0; i < PLANS; i++) {
            CHECK_OK(i < PLANS - 1 ? ferry_plan_resize(plans[i], count)
                                   : ferry_plan_resizev(plans[i], counts));
            CHECK_OK(ferry_plan_start(plans[i]));
            CHECK_OK(ferry_plan_wait(plans[i]));
        }
        CHECK(allocations.by_core == before.by_core);
    }
    CHECK(strcmp(ferry_backend(world), "inmem") != 0 || allocations.by_anyone == before.by_anyone);
    CHECK_OK(ferry_finalize(world));
    return 0;
}
