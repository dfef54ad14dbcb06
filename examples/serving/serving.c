/* Tensor-parallel serving. The ranks form groups, each of which holds one copy of a model, split by
 * its hidden units. A group's leader waits for a batch of requests and broadcasts it. Its followers
 * sleep in that broadcast, and do not know how long the batch will be.
 *
 *     ferry run -n 4 serving */
#include "../example.h"

#include <time.h>

enum { GROUP_RANKS = 2, VOCABULARY = 100, HIDDEN = 256, BATCHES = 12, LONGEST_BATCH = 60 };

typedef struct {
    uint32_t batch, tokens, digest;
} answer;

/* The weights are 8-bit integers, so the sums are exact however the model is split. */
static int32_t weight(size_t layer, size_t token, size_t unit)
{
    return (int32_t)(noise(layer * VOCABULARY + token, unit) % 255) - 127;
}

/* Collective over the group: a digest of the token that is predicted after each of the batch's. */
static uint32_t predict(ferry_comm *group, const uint32_t *tokens, size_t count)
{
    int32_t(*const logits)[VOCABULARY] = zeros(count, sizeof *logits);
    for (size_t i = 0; i < count; i++) {
        for (int unit = ferry_rank(group); unit < HIDDEN; unit += ferry_size(group)) {
            const int32_t activation = weight(0, tokens[i], (size_t)unit);
            for (size_t next = 0; next < VOCABULARY && activation > 0; next++)
                logits[i][next] += activation * weight(1, next, (size_t)unit);
        }
    }
    check(ferry_allreduce(group, logits, logits, count * VOCABULARY, FERRY_INT32, FERRY_SUM));

    uint32_t digest = 0;
    for (size_t i = 0; i < count; i++) {
        size_t best = 0;
        for (size_t next = 1; next < VOCABULARY; next++)
            best = logits[i][next] > logits[i][best] ? next : best;
        digest = noise(digest, best);
    }
    free(logits);
    return digest;
}

/* Stands in for a queue of clients. Past the last batch it gives an empty one. */
static size_t await_batch(uint32_t batch, uint32_t *tokens)
{
    (void)nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    const size_t count = batch < BATCHES ? 1 + noise(batch, LONGEST_BATCH) % LONGEST_BATCH : 0;
    for (size_t i = 0; i < count; i++)
        tokens[i] = noise(batch, i) % VOCABULARY;
    return count;
}

/* Serves every `stride`th batch from `batch` on. Returns how many answers this rank has. */
static size_t serve(ferry_comm *group, uint32_t batch, uint32_t stride, answer *answers)
{
    const bool leads = ferry_rank(group) == 0;
    for (size_t answered = 0;; batch += stride) {
        uint32_t asked[LONGEST_BATCH];
        size_t count = leads ? await_batch(batch, asked) : 0;
        void *tokens = NULL;
        check(ferry_bcast_alloc(group, asked, count, &tokens, &count, FERRY_UINT32, 0));
        if (count == 0)
            return answered;
        const uint32_t digest = predict(group, tokens, count);
        if (leads)
            answers[answered++] = (answer){batch, (uint32_t)count, digest};
        free(tokens);
    }
}

static void report(ferry_comm *world, const answer *mine, size_t count)
{
    size_t *const counts = zeros((size_t)ferry_size(world), sizeof *counts);
    void *gathered = NULL;
    check(ferry_gather_alloc(world, mine, count, &gathered, counts, FERRY_OPAQUE(sizeof *mine), 0));
    const answer *const all = gathered;
    for (uint32_t batch = 0; all && batch < BATCHES; batch++)
        for (const answer *each = all; each < all + BATCHES; each++)
            if (each->batch == batch)
                (void)printf("batch %u: %u tokens, answer %08x\n", batch, each->tokens,
                             each->digest);
    free(gathered);
    free(counts);
}

int main(void)
{
    ferry_comm *const world = join_world();
    const int groups = (ferry_size(world) + GROUP_RANKS - 1) / GROUP_RANKS;
    const int own = ferry_rank(world) / GROUP_RANKS;
    ferry_comm *group = NULL;
    check(ferry_comm_split(world, own, 0, &group));

    answer answers[BATCHES];
    report(world, answers, serve(group, (uint32_t)own, (uint32_t)groups, answers));
    check(ferry_comm_free(group));
    check(ferry_finalize(world));
    return EXIT_SUCCESS;
}
