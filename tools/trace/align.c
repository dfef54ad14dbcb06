/* Puts the ranks of a world on one clock.
 *
 * The ranks of a host share one. Between hosts, no rank can leave a barrier or the like before
 * another has entered it. Each such call bounds a host's offset from the first host on both sides,
 * and the middle of what is left is taken. */
#include "command.h"
#include "trace/timeline.h"

#include <stdlib.h>
#include <string.h>

/* Of what is added to a host's times to get the first host's. */
typedef struct {
    int64_t least, most;
    bool bounded, counted;
} offset;

static int order(int64_t left, int64_t right)
{
    return (left > right) - (left < right);
}

static int by_collective(const call *a, const call *b)
{
    return a->comm_id != b->comm_id ? order(a->comm_id, b->comm_id)
                                    : order(a->sequence, b->sequence);
}

static int by_collective_then_begin(const void *left, const void *right)
{
    const call *const a = *(call *const *)left;
    const call *const b = *(call *const *)right;
    return by_collective(a, b) != 0 ? by_collective(a, b) : order(a->begin, b->begin);
}

static void sort_collectives(world *self)
{
    qsort(self->collectives, self->collective_count, sizeof *self->collectives,
          by_collective_then_begin);
}

size_t world_collective_size(const world *self, size_t first)
{
    size_t end = first + 1;
    while (end < self->collective_count &&
           by_collective(self->collectives[first], self->collectives[end]) == 0)
        end++;
    return end - first;
}

static bool list_collectives(world *self)
{
    size_t calls = 1;
    for (size_t i = 0; i < self->count; i++)
        calls += self->timelines[i].call_count;
    self->collectives = calloc(calls, sizeof *self->collectives);
    if (!self->collectives)
        return false;
    for (const timeline *each = self->timelines; each < self->timelines + self->count; each++)
        for (size_t i = 0; i < each->call_count; i++)
            if (is_collective(&each->calls[i]))
                self->collectives[self->collective_count++] = &each->calls[i];
    sort_collectives(self);
    return true;
}

static bool has_needed_all(const call *made)
{
    static const char *const names[] = {"allreduce", "reduce_scatter", "allgather", "alltoall"};
    bool needs_all = strcmp(made->name, "barrier") == 0;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        needs_all |= made->bytes > 0 && strcmp(made->name, names[i]) == 0;
    return needs_all && made->ended && !made->status && !made->on_device;
}

/* The two calls overlapped. */
static void bound(offset *host, const call *on_first_host, const call *on_this_host)
{
    const int64_t least = on_first_host->begin - on_this_host->end;
    const int64_t most = on_first_host->end - on_this_host->begin;
    host->least = host->bounded && host->least > least ? host->least : least;
    host->most = host->bounded && host->most < most ? host->most : most;
    host->bounded = true;
}

static void bound_by_collective(call *const *calls, size_t count, const int *hosts, int first_host,
                                offset *offsets)
{
    const call *anchor = NULL;
    for (size_t i = 0; i < count && !anchor; i++)
        if (hosts[calls[i]->rank] == first_host && has_needed_all(calls[i]))
            anchor = calls[i];
    for (size_t i = 0; i < count && anchor; i++)
        if (has_needed_all(calls[i]))
            bound(&offsets[hosts[calls[i]->rank]], anchor, calls[i]);
}

static call meeting_of(const timeline *rank)
{
    return (call){.begin = rank->meeting_begin, .end = rank->meeting_end};
}

static void find_offsets(const world *self, int *hosts, offset *offsets)
{
    const timeline *const first = self->timelines;
    const call anchor = meeting_of(first);
    for (const timeline *each = first; each < first + self->count; each++) {
        const call meeting = meeting_of(each);
        hosts[each->rank] = each->host;
        if (first->met && each->met)
            bound(&offsets[each->host], &anchor, &meeting);
    }
    for (size_t at = 0, count = 0; at < self->collective_count; at += count) {
        count = world_collective_size(self, at);
        bound_by_collective(self->collectives + at, count, hosts, first->host, offsets);
    }
    offsets[first->host] = (offset){.bounded = true};
}

static void shift(timeline *rank, int64_t by)
{
    rank->first += by;
    rank->last += by;
    rank->failure_time += by;
    for (size_t i = 0; i < rank->call_count; i++) {
        rank->calls[i].begin += by;
        rank->calls[i].wait += by;
        rank->calls[i].end += by;
    }
}

/* Clocks that drift can make the bounds cross, and are then off by as much. */
static void apply_offsets(world *self, offset *offsets)
{
    const int64_t first_to_wall = self->timelines->wall - self->timelines->first;
    for (timeline *each = self->timelines; each < self->timelines + self->count; each++) {
        offset *const host = &offsets[each->host];
        self->host_count += !host->counted;
        host->counted = true;
        const int64_t half = (host->most - host->least) / 2;
        shift(each, host->bounded ? first_to_wall + host->least + half : each->wall - each->first);
        if (!host->bounded)
            self->doubt = -1;
        else if (self->doubt >= 0 && llabs(half) > self->doubt)
            self->doubt = llabs(half);
    }
}

static void end_running_calls(world *self)
{
    int64_t last = self->timelines->last;
    for (size_t i = 1; i < self->count; i++)
        last = self->timelines[i].last > last ? self->timelines[i].last : last;
    for (timeline *each = self->timelines; each < self->timelines + self->count; each++)
        for (size_t i = 0; i < each->call_count; i++)
            if (!each->calls[i].ended)
                each->calls[i].end = last;
}

bool world_align(world *self)
{
    int *const hosts = calloc((size_t)self->timelines->size, sizeof *hosts);
    offset *const offsets = calloc((size_t)self->timelines->size, sizeof *offsets);
    const bool listed = hosts && offsets && list_collectives(self);
    if (listed) {
        find_offsets(self, hosts, offsets);
        apply_offsets(self, offsets);
        end_running_calls(self);
        sort_collectives(self);
    }
    free(offsets);
    free(hosts);
    return listed || !command_fail("out of memory");
}
