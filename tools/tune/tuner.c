/* Tunes a setting by making two worlds that differ in it alone, and timing them in turns. */
#include "tune/tuner.h"

#include "bench/job.h"
#include "bench/timer.h"
#include "command.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1024)

enum { SMALLEST = 256, STEPS_MAX = 16 };

typedef enum {
    LIMIT, /* calls up to that many bytes take another way */
    PIECE  /* long calls are cut into pieces of that many */
} tunable_kind;

typedef struct {
    const char *setting;
    const char *calls[3];
    size_t largest;  /* its values are the powers of two up to this, */
    size_t smallest; /* from this, or else from SMALLEST */
    tunable_kind kind;
    memory_kind memory;
    bool for_threads;
    const char *backend; /* the transport that has it, or NULL */
} tunable;

static const tunable tunables[] = {
    {"inmem.eager_limit", {"pingpong"}, 32 * KIB, .backend = "inmem"},
    {"inmem.staged_limit", {"allreduce", "bcast", "allgather"}, 128 * KIB, .backend = "inmem"},
    {"inmem.thread_staged_limit",
     {"allreduce", "bcast", "allgather"},
     128 * KIB,
     .for_threads = true,
     .backend = "inmem"},
    /* The kernel's copies do not heed it. And shorter data belongs in the cache whatever is timed
     * here, since the program that reads it would pay. */
    {"inmem.cached_limit",
     {"pingpong", "allgather"},
     8192 * KIB,
     .smallest = 1024 * KIB,
     .memory = MEMORY_WINDOW,
     .backend = "inmem"},
    {"algorithm.allreduce_short", {"allreduce"}, .largest = 1024 * KIB},
    {"algorithm.bcast_short", {"bcast"}, .largest = 1024 * KIB},
    {"algorithm.reduce_short", {"reduce"}, .largest = 1024 * KIB},
    {"algorithm.reduce_scatter_short", {"reduce_scatter"}, .largest = 256 * KIB},
    {"algorithm.scan_short", {"scan"}, .largest = 1024 * KIB},
    {"algorithm.allgather_short", {"allgather"}, .largest = 256 * KIB},
    {"algorithm.gather_short", {"gather"}, .largest = 256 * KIB},
    {"algorithm.scatter_short", {"scatter"}, .largest = 256 * KIB},
    {"algorithm.alltoall_short", {"alltoall"}, .largest = 256 * KIB},
    {"algorithm.segment", {"allreduce", "bcast"}, 2048 * KIB, .smallest = 32 * KIB, .kind = PIECE},
};

typedef struct {
    ferry_comm *world;
    const tunable *tunable;
    double duration;
    size_t built_in;
    bool matters;
} tuning;

static int exchange(const void *mine, void *all, size_t bytes, void *world)
{
    return ferry_allgather(world, mine, all, bytes, FERRY_BYTE) != FERRY_OK;
}

static ferry_status open_site(const tuning *now, size_t value, bench_site *site)
{
    char settings[128];
    (void)snprintf(settings, sizeof settings, "%s = %zu", now->tunable->setting, value);
    const ferry_options options = {.size = sizeof options,
                                   .settings = settings,
                                   .rank = ferry_rank(now->world),
                                   .ranks = ferry_size(now->world),
                                   .exchange = exchange,
                                   .exchange_context = now->world};
    ferry_comm *world = NULL;
    const ferry_status status = ferry_init(&options, &world);
    return status == FERRY_OK ? site_open(site, world, now->tunable->memory) : status;
}

/* Whether the setting has any say in this call. All ranks find the same. */
static bool has_a_say(const tuning *now, const bench_site *sites, bench_cell cell)
{
    ferry_choice choices[2];
    if (now->tunable->backend)
        return true;
    for (int i = 0; i < 2; i++)
        if (ferry_explain(sites[i].comm, cell.call.collective, cell.count, cell.type, FERRY_SUM,
                          &choices[i]) != FERRY_OK)
            return false;
    return now->tunable->kind == PIECE ? strcmp(choices[0].plugin, "core") == 0
                                       : strcmp(choices[0].algorithm, choices[1].algorithm) != 0;
}

/* Adds the logarithm of the second site's time over the first's, as a mean over the tunable's
 * calls.
 */
static ferry_status compare(tuning *now, const bench_site *sites, size_t bytes, double *gain)
{
    size_t calls = 0;
    while (calls < 3 && now->tunable->calls[calls])
        calls++;
    for (size_t i = 0; i < calls; i++) {
        bench_cell cell = {.type = FERRY_FLOAT32, .count = bytes / sizeof(float)};
        double seconds[2];
        if (!call_parse(now->tunable->calls[i], &cell.call) || !has_a_say(now, sites, cell))
            continue;
        const ferry_status status = time_cell(sites, 2, cell, now->duration, seconds);
        if (status != FERRY_OK)
            return status;
        now->matters = true;
        *gain += log(seconds[1] / seconds[0]) / (double)calls;
    }
    return FERRY_OK;
}

static size_t value_at(int step)
{
    return (size_t)SMALLEST << step;
}

/* costs[step] is the logarithm of the time with that value, but for a constant. A limit's is the
 * mean over all the sizes that it could decide. A piece's is that of one long call. */
static ferry_status measure(tuning *now, int first, int steps, double *costs)
{
    const bool is_limit = now->tunable->kind == LIMIT;
    bench_site sites[2] = {0};
    ferry_status status = open_site(now, is_limit ? 0 : now->built_in, &sites[0]);
    for (int step = first; step < steps && status == FERRY_OK; step++) {
        double ratio = 0;
        status = open_site(now, value_at(step), &sites[1]);
        if (status == FERRY_OK)
            status =
                compare(now, sites, is_limit ? value_at(step) : 4 * now->tunable->largest, &ratio);
        costs[step] = is_limit ? (step > 0 ? costs[step - 1] : 0) + ratio / (steps - first) : ratio;
        if (sites[1].world)
            (void)ferry_finalize(sites[1].world);
        sites[1].world = NULL;
    }
    if (sites[0].world)
        (void)ferry_finalize(sites[0].world);
    return status;
}

static void find_built_in(const ferry_setting_info *setting, void *given)
{
    tuning *const now = given;
    if (strcmp(setting->name, now->tunable->setting) == 0)
        (void)command_bytes(setting->default_value, &now->built_in);
}

static ferry_status tune(tuning *now, FILE *to)
{
    int first = 0;
    while (value_at(first) < now->tunable->smallest)
        first++;
    int steps = 0;
    while (value_at(steps) <= now->tunable->largest)
        steps++;
    double costs[STEPS_MAX] = {0};
    const ferry_status status = measure(now, first, steps, costs);
    if (status != FERRY_OK || !now->matters || ferry_rank(now->world) != 0)
        return status;

    int best = first;
    int built_in = first;
    for (int step = first; step < steps; step++) {
        best = costs[step] < costs[best] ? step : best;
        built_in = value_at(step) <= now->built_in ? step : built_in;
    }
    (void)fprintf(to, "\n# The built-in %zu takes %.0f%% longer", now->built_in,
                  100 * expm1(costs[built_in] - costs[best]));
    if (now->tunable->kind == LIMIT)
        (void)fprintf(to, ", on average from %zu to %zu bytes", value_at(first),
                      now->tunable->largest);
    (void)fprintf(to, ".\n%s = %zu\n", now->tunable->setting, value_at(best));
    return FERRY_OK;
}

bool tuner_knows(const char *setting)
{
    for (size_t i = 0; i < sizeof tunables / sizeof *tunables; i++)
        if (strcmp(tunables[i].setting, setting) == 0)
            return true;
    return false;
}

static bool is_wanted(const char *setting, char *const *only)
{
    for (char *const *name = only; *name; name++)
        if (strcmp(*name, setting) == 0)
            return true;
    return !*only;
}

ferry_status tuner_run(ferry_comm *world, bool threads, double duration, char *const *only,
                       FILE *to)
{
    ferry_status status = FERRY_OK;
    for (size_t i = 0; i < sizeof tunables / sizeof *tunables && status == FERRY_OK; i++) {
        tuning now = {.world = world, .tunable = &tunables[i], .duration = duration};
        if (now.tunable->for_threads != threads || !is_wanted(now.tunable->setting, only) ||
            (now.tunable->backend && strcmp(now.tunable->backend, ferry_backend(world)) != 0))
            continue;
        if (ferry_rank(world) == 0)
            job_show_progress("%s", now.tunable->setting);
        status = ferry_list_settings(NULL, find_built_in, &now);
        if (status == FERRY_OK)
            status = tune(&now, to);
    }
    return status;
}
