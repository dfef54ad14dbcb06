/* Prints where a world's time went, and which ranks kept the others waiting. */
#include "command.h"
#include "trace/timeline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { KINDS_MAX = 64, RANKS_SHOWN = 16 };

/* All calls of one name. Times are sums over the ranks, in seconds. */
typedef struct {
    const char *name;
    size_t calls;
    double total, longest, late;
} kind;

/* What one rank cost the others. */
typedef struct {
    int rank;
    size_t times_last;
    double in_collectives, in_receives;
} culprit;

typedef struct {
    kind kinds[KINDS_MAX];
    size_t kind_count;
    culprit *culprits; /* by rank */
} accounts;

static double seconds(int64_t nanoseconds)
{
    return (double)nanoseconds * 1e-9;
}

/* Ferry has far fewer names than there is room for. */
static kind *kind_of(accounts *all, const char *name)
{
    size_t i = 0;
    while (i < all->kind_count && all->kinds[i].name != name)
        i++;
    if (i == all->kind_count && i < KINDS_MAX)
        all->kinds[all->kind_count++].name = name;
    return &all->kinds[i < KINDS_MAX ? i : KINDS_MAX - 1];
}

static void count_call(accounts *all, const call *made)
{
    kind *const its = kind_of(all, made->name);
    const double time = seconds(made->end - made->begin);
    its->calls++;
    its->total += time;
    its->longest = time > its->longest ? time : its->longest;
    /* A send's wait may be for the receive, and may as well be for the copy. */
    if (!is_collective(made) && strcmp(made->name, "send") != 0 && made->waited &&
        made->peer >= 0 && made->peer != made->rank)
        all->culprits[made->peer].in_receives += seconds(made->end - made->wait);
}

/* A rank's wait is blamed on the last to arrive before it ended, up to that one's arrival. */
static void blame(accounts *all, call *const *calls, size_t count, int64_t doubt)
{
    all->culprits[calls[count - 1]->rank].times_last += count > 1;
    for (size_t i = 0; i < count; i++) {
        const call *const waiter = calls[i];
        size_t last = count - 1;
        while (last > i && calls[last]->begin > waiter->end + doubt)
            last--;
        if (!waiter->waited || calls[last]->begin <= waiter->wait)
            continue;
        const double late = seconds(calls[last]->begin - waiter->wait);
        all->culprits[calls[last]->rank].in_collectives += late;
        kind_of(all, waiter->name)->late += late;
    }
}

typedef struct {
    char text[32];
} duration;

static duration shown(double time)
{
    duration result;
    const int unit = time >= 1 ? 0 : time >= 1e-3 ? 1 : 2;
    (void)snprintf(result.text, sizeof result.text, "%.2f %s", time * (double[]){1, 1e3, 1e6}[unit],
                   (const char *[]){"s", "ms", "us"}[unit]);
    return result;
}

static int by_total(const void *left, const void *right)
{
    const kind *const a = left;
    const kind *const b = right;
    return (a->total < b->total) - (a->total > b->total);
}

static double cost(const culprit *rank)
{
    return rank->in_collectives + rank->in_receives;
}

static int by_cost_then_rank(const void *left, const void *right)
{
    const culprit *const a = left;
    const culprit *const b = right;
    return cost(a) != cost(b) ? (cost(a) < cost(b)) - (cost(a) > cost(b)) : a->rank - b->rank;
}

static void print_heading(const world *self)
{
    const timeline *const first = self->timelines;
    printf("world %s: %d rank%s", first->world, first->size, first->size == 1 ? "" : "s");
    if (self->count < (size_t)first->size)
        printf(", %zu of them traced,", self->count);
    printf(" on %d host%s", self->host_count, self->host_count == 1 ? "" : "s");
    if (self->doubt < 0)
        printf(", aligned by their time of day alone");
    else if (self->host_count > 1)
        printf(", aligned to within %s", shown(seconds(self->doubt)).text);
    printf("\n");
}

static void print_kinds(accounts *all)
{
    qsort(all->kinds, all->kind_count, sizeof *all->kinds, by_total);
    printf("\n%-16s %10s %12s %12s %12s %16s\n", "call", "calls", "total", "mean", "longest",
           "for late ranks");
    for (const kind *each = all->kinds; each < all->kinds + all->kind_count; each++)
        printf("%-16s %10zu %12s %12s %12s %16s\n", each->name, each->calls,
               shown(each->total).text, shown(each->total / (double)each->calls).text,
               shown(each->longest).text, each->late > 0 ? shown(each->late).text : "-");
}

static void print_culprits(culprit *culprits, int size)
{
    qsort(culprits, (size_t)size, sizeof *culprits, by_cost_then_rank);
    if (cost(culprits) <= 0)
        return;
    printf("\nRank %d kept the others waiting longest.\n%-6s %16s %16s %16s\n", culprits->rank,
           "rank", "last to arrive", "in collectives", "in receives");
    for (int i = 0; i < size && i < RANKS_SHOWN; i++)
        printf("%-6d %16zu %16s %16s\n", culprits[i].rank, culprits[i].times_last,
               shown(culprits[i].in_collectives).text, shown(culprits[i].in_receives).text);
}

static void print_last_call(const timeline *rank)
{
    const call *last = NULL;
    for (size_t i = 0; i < rank->call_count; i++)
        if (!last || last->ended || (!rank->calls[i].ended && rank->calls[i].waited))
            last = &rank->calls[i];
    printf("rank %d (host %s, pid %d) did not finalize; it was last ", rank->rank, rank->host_name,
           rank->pid);
    if (!last)
        printf("seen starting\n");
    else if (is_collective(last))
        printf("%s %s #%" PRId64 " on %s\n", last->ended ? "seen leaving" : "in", last->name,
               last->sequence, last->comm);
    else
        printf("%s a %s on %s (world rank %d, tag %d)\n", last->ended ? "seen leaving" : "in",
               last->name, last->comm, last->peer, last->tag);
}

static void print_ending(const world *self)
{
    const timeline *failed = NULL;
    const char *gap = "\n";
    for (const timeline *each = self->timelines; each < self->timelines + self->count; each++) {
        if (each->failure && (!failed || each->failure_time < failed->failure_time))
            failed = each;
        if (!each->finalized) {
            printf("%s", gap);
            gap = "";
            print_last_call(each);
        }
    }
    if (failed)
        printf("%sThe world failed: %s\n", gap, failed->failure);
}

bool summary_print(const world *self)
{
    const int size = self->timelines->size;
    accounts all = {.culprits = calloc((size_t)size, sizeof(culprit))};
    if (!all.culprits)
        return !command_fail("out of memory");
    for (int rank = 0; rank < size; rank++)
        all.culprits[rank].rank = rank;
    for (const timeline *each = self->timelines; each < self->timelines + self->count; each++)
        for (size_t i = 0; i < each->call_count; i++)
            count_call(&all, &each->calls[i]);
    for (size_t at = 0, count = 0; at < self->collective_count; at += count) {
        count = world_collective_size(self, at);
        blame(&all, self->collectives + at, count, self->doubt > 0 ? self->doubt : 0);
    }

    print_heading(self);
    if (all.kind_count > 0)
        print_kinds(&all);
    print_culprits(all.culprits, size);
    print_ending(self);
    free(all.culprits);
    return true;
}
