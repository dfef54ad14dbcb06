/* Patterns on memory that the library owns: windows and plans. */
#include "race.h"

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
    {"allreduce-plan", allreduce, .shares = 1, .lengths = 4, begin_allreduce, end_plan},
    {"allgather-plan", allgather, .shares = SHARE_A_RANK, .lengths = 2, begin_allgather, end_plan},
    {0},
};

const subject windows = {"windows", .patterns = patterns};
