/* Times six calls as microbenchmarks do, with little but the call itself on the clock.
 *
 * The input is rewritten before every call, and a long call's output is read after it, so that no
 * peer has either in its cache. Roots rotate. A step here is the bare call. */
#include "race.h"

#include <math.h>

enum { BACK_TO_BACK_BYTES = 1024, TENSORS = 54 };

static int root_of(const heat *now)
{
    return now->turn % now->size;
}

static void pingpong(heat *now)
{
    const int partner = now->rank ^ 1;
    if (now->rank % 2 == 0)
        layer_send(now->on, now->in, now->count, partner, 0);
    layer_recv(now->on, now->out, now->count, partner, 0);
    if (now->rank % 2 == 1)
        layer_send(now->on, now->in, now->count, partner, 0);
}

static void allreduce(heat *now)
{
    layer_allreduce(now->on, now->in, now->out, now->count, LAYER_SUM, now->request);
    if (now->request)
        layer_wait(now->request);
}

static void bcast(heat *now)
{
    layer_bcast(now->on, now->in, now->count, root_of(now), NULL);
}

static void allgather(heat *now)
{
    layer_allgather(now->on, now->in, now->out, now->count, NULL);
}

static void gather(heat *now)
{
    layer_gather(now->on, now->in, now->out, now->count, root_of(now), NULL);
}

/* As examples/sgd has them: one of 227 KiB, and the rest from 37 KiB to 9 MiB. */
static void size_tensors(heat *now)
{
    _Static_assert((int)TENSORS <= RANKS_MAX, "a heat's counts hold the tensors'");
    now->count = 0;
    for (int i = 0; i < TENSORS; i++) {
        const double along = (double)(i - 1) / (TENSORS - 2);
        const long kib = i == 0 ? 227 : lround(37 * pow(9.0 * 1024 / 37, pow(along, 6)));
        now->counts[i] = (layer_count)((size_t)kib * 1024 / sizeof(float));
        now->count += (size_t)now->counts[i];
    }
}

static void sgd(heat *now)
{
    float *tensor = now->in;
    for (int i = 0; i < TENSORS; tensor += now->counts[i++]) {
        layer_request *const request = &now->requests[i];
        layer_allreduce(now->on, LAYER_IN_PLACE(tensor), tensor, now->counts[i], LAYER_SUM,
                        request);
    }
    for (int i = 0; i < TENSORS; i++)
        layer_wait(&now->requests[i]);
}

static float value_of(const heat *now, int rank)
{
    return (float)(now->turn % 1000 + rank);
}

static void fill(heat *now)
{
    now->turn++;
    if (now->what->step == bcast && root_of(now) != now->rank)
        return;
    const float value = value_of(now, now->rank);
    for (size_t i = 0; i < now->count; i++)
        now->in[i] = value;
}

static void expect(const heat *now, const float *data, float value)
{
    int wrong = 0;
    for (size_t i = 0; i < now->count; i++)
        wrong |= data[i] != value;
    if (wrong)
        fail_check(now);
}

static void check_last_call(const heat *now)
{
    void (*const call)(heat *) = now->what->step;
    float sum = 0;
    for (int rank = 0; rank < now->size; rank++) {
        sum += value_of(now, rank);
        if (call == allgather || (call == gather && now->rank == root_of(now)))
            expect(now, share_of(now, now->out, rank), value_of(now, rank));
    }
    if (call == pingpong)
        expect(now, now->out, value_of(now, now->rank ^ 1));
    else if (call == sgd)
        expect(now, now->in, sum);
    else if (call == bcast)
        expect(now, now->in, value_of(now, root_of(now)));
    else if (call == allreduce)
        expect(now, now->out, sum);
}

static double time_back_to_back(heat *now, int calls)
{
    layer_barrier(now->on, NULL);
    const double start = microseconds();
    for (int i = 0; i < calls; i++) {
        fill(now);
        now->what->step(now);
    }
    const double spent = microseconds() - start;
    check_last_call(now);
    return spent / calls;
}

static double time_one_by_one(heat *now, int calls)
{
    double spent = 0;
    for (int i = 0; i < calls; i++) {
        fill(now);
        layer_barrier(now->on, NULL);
        layer_barrier(now->on, NULL); /* finds all ranks awake */
        const double start = microseconds();
        now->what->step(now);
        spent += microseconds() - start;
        layer_barrier(now->on, NULL); /* or the check could take a core from a rank that is timed */
        check_last_call(now);
    }
    return spent / calls;
}

static double time_batch(heat *now)
{
    const size_t bytes = now->count * sizeof(float);
    const double each = bytes <= BACK_TO_BACK_BYTES
                            ? time_back_to_back(now, 4000 / now->size / now->size + 8)
                            : time_one_by_one(now, bytes < 1 << 18   ? 32
                                                   : bytes < 1 << 22 ? 8
                                                                     : 2);
    return now->what->step == pingpong ? each / 2 : each;
}

static void need_pairs(heat *now)
{
    if (now->size % 2 != 0)
        fail("the classic pingpong needs an even number of ranks");
}

static const pattern patterns[] = {
    {"pingpong", pingpong, .shares = 1, .lengths = 5, need_pairs},
    {"allreduce", allreduce, .shares = 1, .lengths = 5, .has_twin = true},
    {"bcast", bcast, .shares = 1, .lengths = 5},
    {"allgather", allgather, .shares = SHARE_A_RANK, .lengths = 5},
    {"gather", gather, .shares = SHARE_A_RANK, .lengths = 5},
    {"sgd", sgd, .shares = 1, .choose_count = size_tensors},
    {0},
};

const subject classic = {"classic", patterns, time_batch};
