/* Patterns on memory that the library owns: windows and plans. */
#include "race.h"

#include <stdint.h>

#ifdef LAYER_HAS_WINDOWS
/* Turns alternate between a window's two halves, so that one fence a turn is enough. */
static void begin_window(heat *now)
{
    now->window_base = layer_window_create(now->on, 2 * now->count, &now->window);
    layer_fence(now->window);
}

static void end_window(heat *now)
{
    layer_window_free(&now->window);
}

static size_t half_of(const heat *now, int turn)
{
    return (size_t)(turn % 2) * now->count;
}

static void put(heat *now)
{
    write_share(now, now->in, now->count, 0);
    layer_put(now->window, now->in, now->count, now->right, half_of(now, now->turn));
    layer_fence(now->window);
    read_share(now, now->window_base + half_of(now, now->turn), now->count, 0, now->left);
}

static void get(heat *now)
{
    write_share(now, now->window_base + half_of(now, now->turn), now->count, 0);
    layer_fence(now->window);
    layer_get(now->window, now->out, now->count, now->left, half_of(now, now->turn));
    layer_fence(now->window);
    read_share(now, now->out, now->count, 0, now->left);
}
#endif

#ifdef LAYER_HAS_FLUSHES
/* The ranks do not meet between these two. A window has a counter, and then a share. */
enum { COUNTER_FLOATS = 16 };

static void begin_passive(heat *now)
{
    now->window_base = layer_window_create(now->on, COUNTER_FLOATS + now->count, &now->window);
    layer_lock_all(now->window);
    *(int64_t *)(void *)now->window_base = 0;
    write_share(now, now->window_base + COUNTER_FLOATS, now->count, 0);
    layer_flush(now->window, now->rank);
    layer_barrier(now->on, NULL);
}

static void end_passive(heat *now)
{
    layer_unlock_all(now->window);
    layer_window_free(&now->window);
}

static void put_flush(heat *now)
{
    write_share(now, now->in, now->count, 0);
    layer_put(now->window, now->in, now->count, now->right, COUNTER_FLOATS);
    layer_flush(now->window, now->right);
}

static void end_put_flush(heat *now)
{
    layer_barrier(now->on, NULL);
    layer_flush(now->window, now->rank);
    read_share(now, now->window_base + COUNTER_FLOATS, now->count, 0, now->left);
    end_passive(now);
}

/* It reads what turn 0 wrote, over a last value that is wrong. */
static void get_flush(heat *now)
{
    const int turn = now->turn;
    now->out[now->count - 1] = -1;
    layer_get(now->window, now->out, now->count, now->left, COUNTER_FLOATS);
    layer_flush(now->window, now->left);
    now->turn = 0;
    read_share(now, now->out, now->count, 0, now->left);
    now->turn = turn;
}

static int64_t count_at(heat *now, int rank)
{
    const int64_t one = 1;
    int64_t old = -1;
    layer_fetch_add(now->window, &one, &old, rank);
    layer_flush(now->window, rank);
    return old;
}

static void fetch_flush(heat *now)
{
    if (count_at(now, now->right) != now->turn - 1)
        fail_check(now);
}

/* All ranks draw from one counter, as they would to share out work. */
static void counter_flush(heat *now)
{
    if (count_at(now, 0) < now->turn - 1)
        fail_check(now);
}
#endif

static void begin_allreduce(heat *now)
{
    layer_plan_allreduce(now->on, now->in, now->out, now->count, &now->plan);
}

static void allreduce(heat *now)
{
    write_share(now, layer_plan_input(now->plan, now->in), now->count, 0);
    layer_plan_run(&now->plan,
                   layer_allreduce(now->on, now->in, now->out, now->count, LAYER_SUM, NULL));
    read_sum(now, layer_plan_result(now->plan, now->out), now->count, 0, now->size);
}

static void begin_allgather(heat *now)
{
    layer_plan_allgather(now->on, now->in, now->out, now->count, &now->plan);
}

static void allgather(heat *now)
{
    write_share(now, layer_plan_input(now->plan, now->in), now->count, 0);
    layer_plan_run(&now->plan, layer_allgather(now->on, now->in, now->out, now->count, NULL));
    const float *const result = layer_plan_result(now->plan, now->out);
    for (int rank = 0; rank < now->size; rank++)
        read_share(now, result + (size_t)rank * now->count, now->count, 0, rank);
}

static void end_plan(heat *now)
{
    layer_plan_free(&now->plan);
}

static const pattern patterns[] = {
#ifdef LAYER_HAS_WINDOWS
    {"put", put, .shares = 1, .lengths = 4, begin_window, end_window},
    {"get", get, .shares = 1, .lengths = 2, begin_window, end_window},
#endif
#ifdef LAYER_HAS_FLUSHES
    {"put-flush", put_flush, .shares = 1, .lengths = 4, begin_passive, end_put_flush},
    {"get-flush", get_flush, .shares = 1, .lengths = 4, begin_passive, end_passive},
    {"fetch-flush", fetch_flush, .begin = begin_passive, end_passive},
    {"counter-flush", counter_flush, .begin = begin_passive, end_passive},
#endif
    {"allreduce-plan", allreduce, .shares = 1, .lengths = 4, begin_allreduce, end_plan},
    {"allgather-plan", allgather, .shares = SHARE_A_RANK, .lengths = 2, begin_allgather, end_plan},
    {0},
};

const subject windows = {"windows", .patterns = patterns};
