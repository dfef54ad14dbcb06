/* Memory from ferry_alloc(). */
#include "suite.h"

#include <string.h>

static uint8_t *allocate(trial *t, size_t bytes)
{
    void *memory = NULL;
    EXPECT_OK(ferry_alloc(t->comm, bytes, &memory));
    EXPECT(memory != NULL && (uintptr_t)memory % 64 == 0);
    return memory;
}

/* Odd ranks use the heap. Each round frees its memory, and may get the same addresses again. */
CASE(serve_messages_and_collectives_beside_the_heap, .promise = 0, .host_only = true)
{
    for (int round = 0; round < 6; round++) {
        const size_t bytes = 1 + trial_below(t, t->max_bytes);
        const bool own = t->rank % 2 == 0 || round % 2 == 0;
        uint8_t *in = own ? allocate(t, bytes) : trial_allocate(t, bytes, 1);
        uint8_t *out = allocate(t, bytes), *wanted = trial_allocate(t, bytes, 1);
        ferry_request *send;
        fill_pattern(in, bytes, mix((uint64_t)round, (uint64_t)t->rank));
        EXPECT_OK(ferry_isend(t->comm, in, bytes, FERRY_BYTE, next_rank(t), 0, &send));
        EXPECT_OK(ferry_recv(t->comm, out, bytes, FERRY_BYTE, previous_rank(t), 0, NULL));
        EXPECT_OK(ferry_wait(&send, NULL));
        fill_pattern(wanted, bytes, mix((uint64_t)round, (uint64_t)previous_rank(t)));
        EXPECT(memcmp(out, wanted, bytes) == 0);

        memset(in, round + 1, bytes);
        EXPECT_OK(ferry_allreduce(t->comm, in, out, bytes, FERRY_UINT8, FERRY_SUM));
        memset(wanted, (round + 1) * t->size, bytes);
        EXPECT(memcmp(out, wanted, bytes) == 0);
        EXPECT_OK(ferry_free(t->comm, own ? in : NULL));
        EXPECT_OK(ferry_free(t->comm, out));
    }
}

CASE(are_apart_and_freed_once, .promise = 2, .host_only = true)
{
    enum { MANY = 300 };
    uint8_t *blocks[MANY];
    for (size_t i = 0; i < MANY; i++)
        memset(blocks[i] = allocate(t, i * 37), (int)i, i * 37);
    for (size_t i = 0; i < MANY; i++) {
        EXPECT(i == 0 || (blocks[i][0] == (uint8_t)i && blocks[i][i * 37 - 1] == (uint8_t)i));
        EXPECT_OK(ferry_free(t->comm, blocks[i]));
    }
    EXPECT_STATUS(ferry_free(t->comm, blocks[1]), FERRY_ERR_ARGUMENT);
    void *memory = t;
    EXPECT_STATUS(ferry_alloc(t->comm, SIZE_MAX, &memory), FERRY_ERR_ARGUMENT);
    EXPECT(memory == NULL);
}

CASE(outlive_a_failure_and_go_with_their_world, .promise = 9, .ends_world = true, .host_only = true)
{
    void *memory[2] = {NULL};
    for (int i = 0; i < 2 && ferry_alloc(t->comm, 1 << 20, &memory[i]) == FERRY_OK; i++)
        memset(memory[i], 7, 1 << 20);
    ferry_barrier(t->comm); /* another rank's abort may overtake its end */
    EXPECT_OK(ferry_abort(t->comm, NULL));
    EXPECT(memory[0] && ((uint8_t *)memory[0])[12345] == 7);
    EXPECT_OK(ferry_free(t->comm, memory[0]));
}
