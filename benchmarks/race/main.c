/* One contestant's turn in scripts/race: times cells in short batches, and prints a line for each.
 *
 *     race HOP_FILE|- heap|alloc|window|threads RANKS MILLISECONDS [SUBJECT/PATTERN:BYTES...]
 *     -> SUBJECT/PATTERN:BYTES CALLS MICROSECONDS HOP_BEFORE HOP_AFTER
 *     race list
 *     -> SUBJECT/PATTERN LENGTHS LONGEST
 *
 * Except in `classic`, a batch lasts from its first rank's start to its last rank's end: a rank's
 * own time would leave out its wait for a core. A hop is the time that a bare cache line takes from
 * one of two ranks to the other, which on a virtual machine changes from second to second. */
#include "race.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { HOPS = 200, WAKING_HOPS = 20, FIRST_CELL = 5, PAGE = 4096 };
enum { WARMING_CALLS = 8, WARMING_MICROSECONDS = 10000 };
enum { BATCHES = 9, CALLS_MIN = 2, CALLS_MAX = 2000, TWIN_LENGTHS = 2 };

static const subject *const subjects[] = {
    &messages, &collectives, &communicators, &windows, &datatypes, &classic, NULL};

typedef struct {
    atomic_uint *hop_line; /* NULL where hops are not timed */
    const char *memory;
    int ranks;
    double microseconds; /* for each cell */
    char **cells;
    bool is_silent;
} setup;

double microseconds(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double time_hop(const heat *now, atomic_uint *line)
{
    if (!line || now->size != 2)
        return 0;
    const unsigned first = atomic_load(line);
    layer_barrier(now->on, NULL);
    double start = 0;
    for (unsigned hop = (unsigned)now->rank; hop < WAKING_HOPS + HOPS; hop += 2) {
        if (hop / 2 == WAKING_HOPS / 2)
            start = microseconds();
        while (atomic_load_explicit(line, memory_order_acquire) != first + hop) {
        }
        atomic_store_explicit(line, first + hop + 1, memory_order_release);
    }
    const double each = (microseconds() - start) / HOPS;
    layer_barrier(now->on, NULL);
    return each;
}

static double largest(const heat *now, double mine)
{
    enum { FLOATS_A_DOUBLE = sizeof(double) / sizeof(float) };
    double all[RANKS_MAX];
    layer_allgather(now->on, (const void *)&mine, (void *)all, FLOATS_A_DOUBLE, NULL);
    double most = mine;
    for (int rank = 0; rank < now->size; rank++)
        most = fmax(most, all[rank]);
    return most;
}

/* All ranks have one machine's clock. */
static double time_steps(heat *now, int calls)
{
    layer_barrier(now->on, NULL);
    const double start = microseconds();
    for (int i = 0; i < calls; i++) {
        now->turn++;
        now->what->step(now);
    }
    const double last_end = largest(now, microseconds());
    const double first_start = -largest(now, -start);
    return (last_end - first_start) / calls;
}

/* `calls` becomes the number that the next batch needs to fill its part of the cell's time. */
static double time_batch(heat *now, const subject *of, const setup *given, int *calls)
{
    const double mean =
        of->time_batch ? largest(now, of->time_batch(now)) : time_steps(now, *calls);
    *calls = (int)fmax(CALLS_MIN, fmin(given->microseconds / BATCHES / mean, CALLS_MAX));
    return mean;
}

static void run_heat(heat *now, const subject *of, const setup *given)
{
    int calls = WARMING_CALLS;
    while (now->turn < WARMING_CALLS)
        (void)time_batch(now, of, given, &calls);
    const double end = microseconds() + given->microseconds;
    double hop = time_hop(now, given->hop_line);
    int batches_due = given->microseconds > 0 ? BATCHES : 1; /* however long its calls are */
    do {
        const double before = hop;
        const int first = now->turn;
        const double mean = time_batch(now, of, given, &calls);
        hop = time_hop(now, given->hop_line);
        if (now->rank == 0 && !given->is_silent)
            printf("%s %d %.4f %.4f %.4f\n", now->cell, now->turn - first, mean, before, hop);
    } while (--batches_due > 0 || largest(now, microseconds() - end) < 0);
}

static bool is_cell_of(const char *cell, const subject *of, const char *prefix, const pattern *what)
{
    char start[128];
    const int length = snprintf(start, sizeof start, "%s/%s%s:", of->name, prefix, what->name);
    return strncmp(cell, start, (size_t)length) == 0;
}

static const subject *read_cell(heat *now)
{
    for (const subject *const *of = subjects; *of; of++)
        for (now->what = (*of)->patterns; now->what->name; now->what++) {
            if (now->what->has_twin && is_cell_of(now->cell, *of, "i", now->what))
                now->request = now->requests;
            else if (!is_cell_of(now->cell, *of, "", now->what))
                continue;
            now->count = strtoul(strchr(now->cell, ':') + 1, NULL, 10) / sizeof(float);
            if (now->what->choose_count)
                now->what->choose_count(now);
            return *of;
        }
    fail("a cell is SUBJECT/PATTERN:BYTES, with a pattern that `race list` names");
}

static void allocate(heat *now, const char *kind, size_t bytes)
{
    if (strcmp(kind, "heap") == 0 || strcmp(kind, "threads") == 0)
        now->memory = malloc(bytes);
#ifdef layer_alloc
    if (strcmp(kind, "alloc") == 0)
        layer_alloc(now->on, bytes, &now->memory);
#endif
#ifdef LAYER_HAS_WINDOWS
    if (strcmp(kind, "window") == 0)
        now->memory = layer_window_create(now->on, bytes / sizeof(float), &now->buffers);
#endif
    if (!now->memory)
        fail("there is no memory of that kind");
    memset(now->memory, 0, bytes);
}

static void release(heat *now, const char *kind)
{
#ifdef layer_alloc
    if (strcmp(kind, "alloc") == 0)
        layer_free(now->on, now->memory);
#endif
#ifdef LAYER_HAS_WINDOWS
    if (strcmp(kind, "window") == 0)
        layer_window_free(&now->buffers);
#endif
    if (strcmp(kind, "heap") == 0 || strcmp(kind, "threads") == 0)
        free(now->memory);
}

static void run_cell(layer_comm on, const char *cell, const setup *given)
{
    heat now = {.on = on, .rank = layer_rank(on), .size = layer_size(on), .cell = cell};
    now.left = (now.rank + now.size - 1) % now.size;
    now.right = (now.rank + 1) % now.size;
    now.op = LAYER_SUM;
    const subject *const of = read_cell(&now);
    const int shares = now.what->shares == SHARE_A_RANK ? now.size : now.what->shares;
    const size_t bytes = ((size_t)shares * now.count * sizeof(float) / PAGE + 1) * PAGE;
    allocate(&now, given->memory, 2 * bytes);
    now.in = now.memory;
    now.out = now.in + bytes / sizeof(float);
    if (now.what->begin)
        now.what->begin(&now);
    run_heat(&now, of, given);
    if (now.what->end)
        now.what->end(&now);
    release(&now, given->memory);
}

/* A library connects, and touches its queues' pages, during its first thousands of calls. */
static void warm_up(layer_comm on, const setup *given)
{
    setup warming = *given;
    warming.is_silent = true;
    warming.microseconds = WARMING_MICROSECONDS;
    run_cell(on, "messages/waitany:100", &warming);
    run_cell(on, "messages/waitany:3000", &warming);
    run_cell(on, "messages/waitany:30000", &warming);
    run_cell(on, "collectives/allgather:30000", &warming);
}

static void run_cells(layer_comm on, const setup *given)
{
    if (layer_size(on) != given->ranks || given->ranks > RANKS_MAX)
        fail("the job must have the ranks that were asked for, and 64 at most");
    layer_barrier(on, NULL); /* with no cells, the job only starts, meets and ends */
    if (*given->cells)
        warm_up(on, given);
    for (char **cell = given->cells; *cell; cell++)
        run_cell(on, *cell, given);
}

#ifdef RACE_MPI
static void run_ranks(setup *given)
{
    MPI_Init(NULL, NULL);
    run_cells(MPI_COMM_WORLD, given);
    MPI_Finalize();
}
#else
/* Threads get a core each, as the launchers give their processes. */
static int run_thread(ferry_comm *world, void *given)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) >= ferry_size(world)) {
        int seen = 0;
        for (size_t core = 0; core < CPU_SETSIZE; core++)
            if (CPU_ISSET(core, &cores) && seen++ != ferry_rank(world))
                CPU_CLR(core, &cores);
        (void)sched_setaffinity(0, sizeof cores, &cores);
    }
    run_cells(world, given);
    return 0;
}

static void run_ranks(setup *given)
{
    if (strcmp(given->memory, "threads") == 0) {
        must(ferry_run_threads(given->ranks, NULL, run_thread, given));
        return;
    }
    ferry_comm *world = NULL;
    const ferry_options as_mpi_init = {.size = sizeof as_mpi_init,
                                       .thread_level = FERRY_THREAD_SINGLE};
    must(ferry_init(&as_mpi_init, &world));
    run_cells(world, given);
    must(ferry_finalize(world));
}
#endif

static void list_patterns(void)
{
    for (const subject *const *of = subjects; *of; of++)
        for (const pattern *what = (*of)->patterns; what->name; what++) {
            printf("%s/%s %d %zu\n", (*of)->name, what->name, what->lengths, what->longest);
            if (what->has_twin)
                printf("%s/i%s %d %zu\n", (*of)->name, what->name, what->lengths ? TWIN_LENGTHS : 0,
                       what->longest);
        }
}

static atomic_uint *map_hop_line(const char *path)
{
    const int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0 || ftruncate(file, sizeof(atomic_uint)) != 0)
        fail("cannot use the hop file");
    void *const line = mmap(NULL, sizeof(atomic_uint), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (line == MAP_FAILED)
        fail("cannot map the hop file");
    return line;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "list") == 0) {
        list_patterns();
        return 0;
    }
    if (argc < FIRST_CELL)
        fail("usage: race HOP_FILE|- heap|alloc|window|threads RANKS MILLISECONDS [CELL...]");
    setup given = {.hop_line = strcmp(argv[1], "-") == 0 ? NULL : map_hop_line(argv[1]),
                   .memory = argv[2],
                   .ranks = (int)strtol(argv[3], NULL, 10),
                   .microseconds = 1e3 * strtod(argv[4], NULL),
                   .cells = argv + FIRST_CELL};
    run_ranks(&given);
    return 0;
}
