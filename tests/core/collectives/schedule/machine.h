/* A machine that runs all ranks' schedules on symbolic data, with no transport. It is as harsh as a
 * transport may be: a send ends only once it is received, and a phase only once all have begun it.
 * Schedules that get through here get through where sends end sooner. */
#ifndef TESTS_SCHEDULE_MACHINE_H
#define TESTS_SCHEDULE_MACHINE_H

#include "symbols.h"

#include "collectives/schedule.h"

typedef struct {
    buffer_kind buffer;
    size_t first, end; /* cells */
} region;

typedef struct {
    const step *origin;
    region reads, writes;
    bool ended;
    int round; /* the messages in a row that lead up to it */
} flight;

typedef struct {
    ferry_call call;
    schedule plan;
    cell *memory[BUFFER_KINDS];
    size_t cells[BUFFER_KINDS];

    size_t next_step, started, covered;
    flight flights[ACTIONS_AT_ONCE];
    bool queued;
    int round;
    size_t bytes_sent, bytes_received;
} processor;

typedef struct {
    int size;
    algebra rules;
    const domain_map *map;
    processor *ranks;
    int *runnable, runnable_count;
    size_t bytes_between_hosts; /* in messages, not in phases */
    const char *fault;          /* the first */
} machine;

static bool require(machine *m, bool condition, const char *fault)
{
    if (!condition && !m->fault)
        m->fault = fault;
    return condition;
}

static void wake(machine *m, int rank)
{
    if (!m->ranks[rank].queued)
        m->runnable[m->runnable_count++] = rank;
    m->ranks[rank].queued = true;
}

/* ---- Memory --------------------------------------------------------------------------------- */

static size_t width_at(const processor *p, place where)
{
    return bytes_at(&p->plan, where, 1) / CELL_BYTES;
}

static region region_at(const processor *p, place where, size_t count)
{
    const size_t first = where.offset / CELL_BYTES;
    return (region){where.buffer, first, first + count * width_at(p, where)};
}

static cell *cells_of(const processor *p, region r)
{
    return r.first == r.end ? NULL : p->memory[r.buffer] + r.first;
}

static bool overlap(region a, region b)
{
    return a.buffer == b.buffer && larger(a.first, b.first) < smaller(a.end, b.end);
}

static bool in_bounds(const processor *p, region r)
{
    return r.first == r.end || r.end <= p->cells[r.buffer];
}

/* The input is the program's constant, except for an output that lies in it. */
static bool is_writable(const processor *p, region r)
{
    const region out = region_at(p, p->plan.out, p->call.count);
    return r.buffer != BUFFER_IN || r.first == r.end ||
           (out.buffer == BUFFER_IN && r.first >= out.first && r.end <= out.end);
}

/* An action owns its places until a wait has covered it, even if it happens to have ended. */
static bool may_touch(machine *m, const processor *p, region reads, region writes)
{
    require(m, in_bounds(p, reads) && in_bounds(p, writes), "out of bounds");
    require(m, is_writable(p, writes), "writes to the input");
    for (size_t i = p->covered; i < p->started; i++) {
        const flight *f = &p->flights[i % ACTIONS_AT_ONCE];
        require(m,
                !overlap(reads, f->writes) && !overlap(writes, f->writes) &&
                    !overlap(writes, f->reads),
                "touches what an action owns");
    }
    return !m->fault;
}

static void move(machine *m, const cell *from, cell *to, size_t cells)
{
    bool written = true;
    for (size_t i = 0; i < cells; i++) {
        written &= from[i] != 0;
        to[i] = from[i];
    }
    require(m, written, "reads what was never written");
}

static void copy(machine *m, processor *p, const step *next)
{
    const region from = region_at(p, next->from, next->count);
    const region to = region_at(p, next->to, next->count);
    require(m, !overlap(from, to) && from.end - from.first == to.end - to.first, "a bad copy");
    if (may_touch(m, p, from, to))
        move(m, cells_of(p, from), cells_of(p, to), from.end - from.first);
}

static bool apart_or_equal(region a, region b)
{
    return !overlap(a, b) || (a.first == b.first && a.end == b.end);
}

static void combine(machine *m, processor *p, const step *next)
{
    const bool pair = next->with.buffer != BUFFER_NONE;
    const region left = region_at(p, next->from, next->count);
    const region right = pair ? region_at(p, next->with, next->count) : left;
    const region to = region_at(p, next->to, next->count);
    require(m, apart_or_equal(left, to) && apart_or_equal(right, to), "operands overlap");
    require(m, next->to.partial == (next->ranks == 0), "finishes the wrong result");
    if (!may_touch(m, p, left, to) || !may_touch(m, p, right, to))
        return;
    const size_t widths[] = {width_at(p, next->from), width_at(p, pair ? next->with : next->from),
                             width_at(p, next->to)};
    for (size_t i = 0; i < next->count; i++) {
        const cell a = load(cells_of(p, left) + i * widths[0], widths[0]);
        const cell b = load(cells_of(p, right) + i * widths[1], widths[1]);
        require(m, a != 0 && b != 0, "reads what was never written");
        store(cells_of(p, to) + i * widths[2], widths[2],
              finished(m->rules, pair ? combined(m->rules, a, b) : a, next->ranks));
    }
}

/* ---- Messages ------------------------------------------------------------------------------- */

/* The oldest action of a kind that has not ended, with that peer or on that level. */
static flight *oldest(processor *p, step_kind kind, int with)
{
    for (size_t i = p->covered; i < p->started; i++) {
        flight *f = &p->flights[i % ACTIONS_AT_ONCE];
        if (f->ended || f->origin->kind != kind)
            continue;
        if (with ==
            (kind == STEP_PHASE ? (int)p->plan.phases[f->origin->index].level : f->origin->peer))
            return f;
    }
    return NULL;
}

static void match(machine *m, int source, int dest)
{
    processor *sender = &m->ranks[source];
    processor *receiver = &m->ranks[dest];
    flight *send = oldest(sender, STEP_SEND, dest);
    flight *receive = oldest(receiver, STEP_RECEIVE, source);
    if (!send || !receive)
        return;
    const size_t cells = send->reads.end - send->reads.first;
    if (!require(m, cells == receive->writes.end - receive->writes.first, "lengths differ"))
        return;
    move(m, cells_of(sender, send->reads), cells_of(receiver, receive->writes), cells);
    send->ended = receive->ended = true;
    receive->round = send->round + 1;
    sender->bytes_sent += cells * CELL_BYTES;
    receiver->bytes_received += cells * CELL_BYTES;
    if (m->map && m->map->domains[source] != m->map->domains[dest])
        m->bytes_between_hosts += cells * CELL_BYTES;
    wake(m, source);
    wake(m, dest);
}

/* ---- Phases --------------------------------------------------------------------------------- */

static int level_size(const machine *m, int rank, level where)
{
    return where == WITHIN_DOMAIN ? domain_size(m->map, m->map->domains[rank])
                                  : m->map->domain_count;
}

static int level_member(const machine *m, int rank, level where, int index)
{
    return where == WITHIN_DOMAIN ? m->map->order[m->map->first[m->map->domains[rank]] + index]
                                  : domain_leader(m->map, index);
}

static party party_of(const processor *p, const phase *ph)
{
    blocks all = {.count = ph->count};
    if (ph->list_length > 0) {
        all.counts = p->plan.lists + ph->listed;
        all.offsets = all.counts + ph->list_length;
    }
    return (party){.count = ph->count, .sent = all, .received = all};
}

static int phases_in_flight(const processor *p, level where)
{
    int count = 0;
    for (size_t i = p->covered; i < p->started; i++) {
        const step *origin = p->flights[i % ACTIONS_AT_ONCE].origin;
        count += origin->kind == STEP_PHASE && p->plan.phases[origin->index].level == where;
    }
    return count;
}

/* Finds what a phase reads and writes, and checks that they overlap only in place. */
static void bound_phase(machine *m, int rank, const phase *ph, flight *f)
{
    const processor *p = &m->ranks[rank];
    const int index =
        ph->level == WITHIN_DOMAIN ? m->map->local_ranks[rank] : m->map->domains[rank];
    const int size = level_size(m, rank, ph->level);
    require(m, level_member(m, rank, ph->level, index) == rank, "a phase of another's level");
    require(m, phases_in_flight(p, ph->level) < PIPELINE_DEPTH, "more phases than a plan keeps");
    party *parties = zeroed((size_t)size, sizeof *parties);
    parties[index] = party_of(p, ph);
    const meeting own = {
        .collective = ph->collective, .size = size, .root = ph->root, .parties = parties};
    f->reads = region_at(p, ph->in, input_length(&own, index));
    f->writes = region_at(p, ph->out, output_length(&own, index));

    const size_t block = block_of(parties[index].sent, index).offset * width_at(p, ph->in);
    const bool in_place = ph->collective <= FERRY_REDUCE
                              ? f->reads.first == f->writes.first
                              : f->reads.first == f->writes.first + block ||
                                    f->writes.first == f->reads.first + block;
    require(m, in_place || !overlap(f->reads, f->writes), "a phase's buffers overlap");
    require(m,
            ph->out.buffer == BUFFER_NONE || width_at(p, ph->in) == width_at(p, ph->out) ||
                f->reads.first == f->reads.end,
            "a phase has two types");
    require(m,
            !collective_reduces(ph->collective) ||
                bytes_at(&p->plan, ph->in, 1) == p->plan.partial_bytes,
            "a phase rounds");
    free(parties);
}

static void hold_phase(machine *m, int rank, level where)
{
    const int size = level_size(m, rank, where);
    for (int i = size - 1; i >= 0; i--)
        if (!oldest(&m->ranks[level_member(m, rank, where, i)], STEP_PHASE, (int)where))
            return;

    meeting all = {.size = size, .rules = {.ordered = m->rules.ordered}};
    all.parties = zeroed((size_t)size, sizeof *all.parties);
    for (int i = 0; i < size; i++) {
        processor *p = &m->ranks[level_member(m, rank, where, i)];
        flight *f = oldest(p, STEP_PHASE, (int)where);
        const phase *ph = &p->plan.phases[f->origin->index];
        all.parties[i] = party_of(p, ph);
        all.parties[i].in = cells_of(p, f->reads);
        all.parties[i].out = cells_of(p, f->writes);
        if (i == 0) {
            all.collective = ph->collective;
            all.root = ph->root;
            all.width = width_at(p, ph->in);
        }
        require(
            m,
            all.collective == ph->collective && all.root == ph->root &&
                all.width == width_at(p, ph->in) &&
                (ph->count == all.parties[0].count || !collective_has_equal_blocks(ph->collective)),
            "phases differ");
        f->ended = true;
        wake(m, level_member(m, rank, where, i));
    }
    require(m, m->fault || meet(&all), "a phase's counts differ");
    free(all.parties);
}

/* ---- Running -------------------------------------------------------------------------------- */

static bool cover(processor *p, size_t actions)
{
    for (; p->covered < actions; p->covered++) {
        const flight *f = &p->flights[p->covered % ACTIONS_AT_ONCE];
        if (!f->ended)
            return false;
        p->round = f->round > p->round ? f->round : p->round;
    }
    return true;
}

static void launch(machine *m, int rank, const step *next)
{
    processor *p = &m->ranks[rank];
    flight f = {.origin = next, .round = p->round};
    if (next->kind == STEP_PHASE)
        bound_phase(m, rank, &p->plan.phases[next->index], &f);
    else if (next->kind == STEP_SEND)
        f.reads = region_at(p, next->from, next->count);
    else
        f.writes = region_at(p, next->to, next->count);
    require(m,
            next->kind == STEP_PHASE ||
                (next->peer >= 0 && next->peer < m->size && next->peer != rank),
            "no such peer");
    if (!may_touch(m, p, f.reads, f.writes))
        return;

    p->flights[p->started++ % ACTIONS_AT_ONCE] = f;
    if (next->kind == STEP_PHASE)
        hold_phase(m, rank, p->plan.phases[next->index].level);
    else if (next->kind == STEP_SEND)
        match(m, rank, next->peer);
    else
        match(m, next->peer, rank);
}

static bool try_step(machine *m, int rank, const step *next)
{
    processor *p = &m->ranks[rank];
    if (next->kind == STEP_WAIT)
        return require(m, next->actions <= p->started, "waits for a later action") &&
               cover(p, next->actions);
    if (next->kind == STEP_COPY)
        copy(m, p, next);
    else if (next->kind == STEP_COMBINE)
        combine(m, p, next);
    else if (p->started >= ACTIONS_AT_ONCE && !cover(p, p->started - ACTIONS_AT_ONCE + 1))
        return false;
    else
        launch(m, rank, next);
    return true;
}

/* Runs every rank but `absent` (-1 for none) as far as it gets. Returns how many got to the end. */
static int machine_run(machine *m, int absent)
{
    m->runnable = zeroed((size_t)m->size, sizeof *m->runnable);
    for (int rank = m->size - 1; rank >= 0; rank--)
        if (rank != absent)
            wake(m, rank);
    while (m->runnable_count > 0) {
        const int rank = m->runnable[--m->runnable_count];
        processor *p = &m->ranks[rank];
        p->queued = false;
        while (!m->fault && p->next_step < p->plan.step_count &&
               try_step(m, rank, &p->plan.steps[p->next_step]))
            p->next_step++;
    }
    free(m->runnable);

    int through = 0;
    for (processor *p = m->ranks; p < m->ranks + m->size; p++)
        through += p->next_step == p->plan.step_count && cover(p, p->started);
    return through;
}

#endif
