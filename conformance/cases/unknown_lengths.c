/* Broadcasts and gathers whose receivers get an allocated result. */
#include "suite.h"

#include <stdlib.h>
#include <string.h>

CASE(bcast, .promise = 0, .host_only = true)
{
    const size_t counts[] = {0, 1, 1000, t->max_bytes / sizeof(int16_t) / t->size};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const int root = (int)trial_below(t, t->size);
        int16_t *model = trial_allocate(t, counts[i] + 1, sizeof *model);
        fill_pattern(model, counts[i] * sizeof *model, i);
        void *out = model;
        size_t count = 77;
        /* What the others give is ignored. */
        EXPECT_OK(ferry_bcast_alloc(t->comm, t->rank == root ? model : NULL,
                                    t->rank == root ? counts[i] : 5, &out, &count, FERRY_INT16,
                                    root));
        EXPECT_EQUAL(count, counts[i]);
        EXPECT(count == 0 ? !out : out != model && memcmp(out, model, count * sizeof *model) == 0);
        free(out);
    }
}

static void gather_up_to(trial *t, size_t most)
{
    enum { ELEMENT = 3 };
    const int root = (int)trial_below(t, t->size);
    size_t *wanted = trial_allocate(t, t->size, sizeof(size_t));
    size_t *counts = trial_allocate(t, t->size, sizeof(size_t));
    uint8_t *model = trial_allocate(t, (most * t->size) + 1, ELEMENT), *mine = NULL;
    size_t bytes = 0;
    for (int rank = 0; rank < t->size; rank++) {
        wanted[rank] = rank % 3 == 1 ? 0 : trial_below(t, most + 1);
        fill_pattern(model + bytes, wanted[rank] * ELEMENT, rank);
        if (rank == t->rank && wanted[rank] > 0)
            mine = model + bytes;
        bytes += wanted[rank] * ELEMENT;
    }
    for (int to_all = 0; to_all < 2; to_all++) {
        const bool gets = to_all || t->rank == root;
        void *out = model;
        memset(counts, 0xff, t->size * sizeof(size_t));
        EXPECT_OK(to_all ? ferry_allgather_alloc(t->comm, mine, wanted[t->rank], &out, counts,
                                                 FERRY_OPAQUE(ELEMENT))
                         : ferry_gather_alloc(t->comm, mine, wanted[t->rank], &out,
                                              gets ? counts : NULL, FERRY_OPAQUE(ELEMENT), root));
        EXPECT(!gets || memcmp(counts, wanted, t->size * sizeof(size_t)) == 0);
        EXPECT(gets && bytes > 0 ? out != model && memcmp(out, model, bytes) == 0 : !out);
        free(out);
    }
}

CASE(gathers, .promise = 0, .host_only = true)
{
    gather_up_to(t, 0);
    gather_up_to(t, 10);
    gather_up_to(t, t->max_bytes / 3 / t->size);
}

CASE(wrong_arguments_start_nothing, .promise = 2, .host_only = true)
{
    size_t *counts = trial_allocate(t, t->size, sizeof(size_t));
    void *out = counts;
    const ferry_status refusals[] = {
        ferry_bcast_alloc(t->comm, "x", 1, &out, counts, FERRY_BYTE, t->size),
        ferry_bcast_alloc(t->comm, "x", 1, &out, counts, FERRY_SUM, 0),
        ferry_bcast_alloc(t->comm, "x", 1, &out, NULL, FERRY_BYTE, 0),
        ferry_bcast_alloc(t->comm, "x", 1, NULL, counts, FERRY_BYTE, 0),
        ferry_bcast_alloc(t->comm, NULL, 1, &out, counts, FERRY_BYTE, t->rank),
        ferry_gather_alloc(t->comm, "x", 1, &out, counts, FERRY_BYTE, -1),
        ferry_gather_alloc(t->comm, "x", 1, &out, NULL, FERRY_BYTE, t->rank),
        ferry_allgather_alloc(t->comm, "x", SIZE_MAX / 2, &out, counts, FERRY_INT32),
        ferry_allgather_alloc(t->comm, "x", 1, NULL, counts, FERRY_BYTE),
        ferry_allgather_alloc(NULL, "x", 1, &out, counts, FERRY_BYTE),
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        trial_note(t, "call %zu", i);
        EXPECT_STATUS(refusals[i], FERRY_ERR_ARGUMENT);
    }
    EXPECT(out == NULL);
    gather_up_to(t, 1);
}
