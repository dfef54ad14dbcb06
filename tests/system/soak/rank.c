/* A rank of the soak: makes random calls, and checks their results, until it dies or one fails. */
#include "../../support/try.h"
#include "soak.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_BITS = 17 };

static uint32_t in[1 << LONGEST_BITS], out[MOST_RANKS << LONGEST_BITS];

typedef struct {
    ferry_comm *world;
    witness *mine;
    int rank, size, root, next, previous;
    size_t count;
    uint32_t salt;
} step;

static uint32_t value(const step *s, int rank, size_t index)
{
    return (s->salt + (uint32_t)index) * (uint32_t)(rank + 1);
}

static ferry_status expect(const step *s, const uint32_t *data, int rank, const char *call)
{
    for (size_t i = 0; i < s->count; i++)
        if (data[i] != value(s, rank, i))
            snprintf(s->mine->fault, sizeof s->mine->fault, "%s gave a wrong result", call);
    return FERRY_OK;
}

/* The sum of all ranks' values is the value that this rank would have. */
static int rank_of_sum(const step *s)
{
    return s->size * (s->size + 1) / 2 - 1;
}

static ferry_status allreduce(const step *s)
{
    TRY(ferry_allreduce(s->world, in, out, s->count, FERRY_UINT32, FERRY_SUM));
    return expect(s, out, rank_of_sum(s), "allreduce");
}

static ferry_status polled_allreduce(const step *s)
{
    ferry_request *request;
    TRY(ferry_iallreduce(s->world, in, out, s->count, FERRY_UINT32, FERRY_SUM, &request));
    ferry_status tested;
    while ((tested = ferry_test(&request, NULL)) == FERRY_AGAIN)
        usleep(20);
    return tested ? tested : expect(s, out, rank_of_sum(s), "iallreduce");
}

static ferry_status reduce(const step *s)
{
    TRY(ferry_reduce(s->world, in, out, s->count, FERRY_UINT32, FERRY_SUM, s->root));
    return s->rank == s->root ? expect(s, out, rank_of_sum(s), "reduce") : FERRY_OK;
}

static ferry_status bcast(const step *s)
{
    TRY(ferry_bcast(s->world, in, s->count, FERRY_UINT32, s->root));
    return expect(s, in, s->root, "bcast");
}

static ferry_status allgather(const step *s)
{
    TRY(ferry_allgather(s->world, in, out, s->count, FERRY_UINT32));
    for (int rank = 0; rank < s->size; rank++)
        expect(s, out + rank * s->count, rank, "allgather");
    return FERRY_OK;
}

static ferry_status pass_round(const step *s, ferry_comm *comm)
{
    ferry_request *send;
    TRY(ferry_isend(comm, in, s->count, FERRY_UINT32, s->next, 0, &send));
    TRY(ferry_recv(comm, out, s->count, FERRY_UINT32, s->previous, 0, NULL));
    expect(s, out, s->previous, "recv");
    return ferry_wait(&send, NULL);
}

static ferry_status ring(const step *s)
{
    return pass_round(s, s->world);
}

static ferry_status ring_on_a_copy(const step *s)
{
    ferry_comm *copy;
    TRY(ferry_comm_dup(s->world, &copy));
    TRY(pass_round(s, copy));
    return ferry_comm_free(copy);
}

static ferry_status put(const step *s)
{
    ferry_window *window;
    TRY(ferry_window_create(s->world, s->count * sizeof *in, &window));
    TRY(ferry_put(window, in, s->count * sizeof *in, s->next, 0));
    TRY(ferry_fence(window));
    expect(s, ferry_window_base(window), s->previous, "put");
    return ferry_window_free(window);
}

static ferry_status take_step(const job *planned, step *s, uint64_t *random)
{
    static ferry_status (*const calls[])(const step *) = {
        allreduce, allreduce, polled_allreduce, reduce, bcast, bcast, allgather, ring,
        ring,      put,       ring_on_a_copy};
    s->count = 1 + draw(random, 1U << draw(random, LONGEST_BITS + 1));
    s->salt = (uint32_t)draw(random, UINT32_MAX);
    s->root = draw(random, 2) ? planned->victim : (int)draw(random, s->size);
    for (size_t i = 0; i < s->count; i++)
        in[i] = value(s, s->rank, i);
    return calls[draw(random, sizeof calls / sizeof *calls)](s);
}

static void exit_abruptly(int number)
{
    (void)number;
    _exit(0);
}

/* The kernel's timer strikes at any instruction, and inside system calls. */
static void schedule_death(job *planned)
{
    static const int signals[MANNERS] = {
        [KILLED] = SIGKILL, [CRASHES] = SIGSEGV, [EXITS_ABRUPTLY] = SIGUSR1};
    planned->death = now() + planned->delay;
    if (planned->how == RETURNS_FROM_MAIN)
        return;
    signal(SIGSEGV, SIG_DFL); /* a sanitizer has its own */
    signal(SIGUSR1, exit_abruptly);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signals[planned->how]};
    const struct itimerspec when = {
        .it_value = {planned->death / 1000000000, planned->death % 1000000000}};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
        timer_settime(timer, TIMER_ABSTIME, &when, NULL) != 0)
        abort();
}

static void work(job *planned, ferry_comm *world, witness *mine)
{
    const int rank = ferry_rank(world), size = ferry_size(world);
    step s = {
        world, mine, rank, size, .next = (rank + 1) % size, .previous = (rank + size - 1) % size};
    uint64_t random = planned->seed;
    if (strcmp(ferry_backend(world), planned->backend) != 0)
        snprintf(mine->fault, sizeof mine->fault, "it runs on %s", ferry_backend(world));
    while ((mine->status = take_step(planned, &s, &random)) == FERRY_OK) {
        mine->steps++;
        if (rank == planned->victim && planned->how == RETURNS_FROM_MAIN &&
            now() > planned->death) {
            planned->death = now();
            exit(0);
        }
    }
}

int be_a_rank(job *planned, int rank)
{
    witness *const mine = &planned->ranks[rank];
    char host[32];
    snprintf(host, sizeof host, "host%d", rank % planned->hosts);
    setenv("FERRY_HOST", host, 1);
    mine->began = now();
    if (rank == planned->victim && planned->at_start)
        schedule_death(planned);

    ferry_comm *world;
    mine->status = ferry_init(NULL, &world);
    if (world) {
        mine->started = now();
        if (rank == planned->victim && planned->forks && fork() == 0)
            for (;;)
                pause(); /* until the launcher ends the job */
        if (rank == planned->victim && !planned->at_start)
            schedule_death(planned);
        work(planned, world, mine);
    }
    mine->noticed = now();
    snprintf(mine->text, sizeof mine->text, "%s", ferry_last_error());
    if (world && (ferry_comm_status(world, &mine->named) != mine->status ||
                  ferry_barrier(world) != mine->status || ferry_finalize(world) != FERRY_OK))
        snprintf(mine->fault, sizeof mine->fault, "a later call did not end as promised");
    mine->finished = true;
    return 0;
}
