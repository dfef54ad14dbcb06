/* Whatever fails a world reaches all its ranks with the first cause, and sticks. */
#include "failure.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

CASE(abort_ends_every_wait, .promise = 9, .ends_world = true, .host_only = true)
{
    const int culprit = t->size / 2;
    ferry_comm *copy;
    int32_t values[2] = {0};
    ferry_request *requests[3] = {NULL};
    ferry_message got[3];
    EXPECT_OK(ferry_comm_dup(t->comm, &copy));
    EXPECT_OK(ferry_irecv(t->comm, &values[0], 1, FERRY_INT32, next_rank(t), 0, &requests[0]));
    EXPECT_OK(ferry_issend(t->comm, NULL, 0, FERRY_INT32, next_rank(t), 1, &requests[1]));
    if (t->rank != culprit)
        EXPECT_OK(ferry_iallreduce(copy, &values[1], &values[1], 1, FERRY_INT32, FERRY_SUM,
                                   &requests[2]));
    let_one_be_last(t, culprit);
    if (t->rank == culprit)
        EXPECT_OK(ferry_abort(copy, "100% out of %s tea"));

    EXPECT_STATUS(ferry_waitall(3, requests, got), FERRY_ERR_ABORTED);
    EXPECT_ERROR_SAYS("100% out of %s tea");
    for (int i = 0; i < (t->rank == culprit ? 2 : 3); i++) {
        EXPECT(requests[i] == NULL);
        EXPECT_EQUAL(got[i].status, FERRY_ERR_ABORTED);
    }
    expect_failed_world(t, t->comm, FERRY_ERR_ABORTED, culprit);
    EXPECT_STATUS(ferry_barrier(copy), FERRY_ERR_ABORTED);
    EXPECT_ERROR_SAYS("100% out of %s tea");
}

static ferry_status exchange_and_reduce(trial *t, uint8_t *memory, size_t bytes, bool aborts)
{
    ferry_request *requests[3] = {NULL};
    ferry_irecv(t->comm, memory, bytes, FERRY_BYTE, previous_rank(t), 0, &requests[0]);
    ferry_isend(t->comm, memory + bytes, bytes, FERRY_BYTE, next_rank(t), 0, &requests[1]);
    ferry_iallreduce(t->comm, memory + (2 * bytes), memory + (3 * bytes), bytes, FERRY_UINT8,
                     FERRY_SUM, &requests[2]);
    if (aborts)
        ferry_abort(t->comm, NULL);
    ferry_waitall(3, requests, NULL);
    return ferry_comm_status(t->comm, NULL); /* has any error of the calls above */
}

CASE(buffers_are_left_alone_afterwards, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    const size_t bytes = t->max_bytes;
    buffer *b = buffer_create(t, 4 * bytes, 0, 1);
    let_one_be_last(t, 0);
    ferry_status status = FERRY_OK;
    for (int round = 0; status == FERRY_OK; round++)
        status = exchange_and_reduce(t, b->data, bytes, t->rank == 0 && round == 2);
    EXPECT_STATUS(status, FERRY_ERR_ABORTED);
    fill_pattern(b->model, b->bytes, 2);
    buffer_upload(t, b);
    sleep_milliseconds(20);
    EXPECT_BUFFER(b);
}

/* ---- Ranks that have finalized. Returning from the case does that. -------------------------- */

CASE(receiving_from_a_finalized_rank, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    int32_t value = t->rank == 0 ? 31 : 0;
    if (t->rank == 0) {
        EXPECT_OK(ferry_send(t->comm, &value, 1, FERRY_INT32, 1, 0));
        return;
    }
    if (t->rank == 1) {
        sleep_milliseconds(10); /* what was sent before the end still arrives */
        EXPECT_OK(ferry_recv(t->comm, &value, 1, FERRY_INT32, 0, 0, NULL));
        EXPECT_EQUAL(value, 31);
        for (int i = 2; i < t->size; i++)
            EXPECT_OK(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, 1, NULL));
    } else {
        ferry_send(t->comm, NULL, 0, FERRY_BYTE, 1, 1);
    }
    EXPECT_STATUS(ferry_recv(t->comm, &value, 1, FERRY_INT32, t->rank - 1, 0, NULL),
                  FERRY_ERR_PEER_LOST);
    EXPECT_ERROR_SAYS("rank 0");
    expect_failed_world(t, t->comm, FERRY_ERR_PEER_LOST, 0);
}

/* That rank has run ahead, and so stays in ferry_finalize() for a while. */
CASE(receiving_from_the_finalized_root_of_a_bcast, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    int32_t value = 1;
    EXPECT_OK(ferry_bcast(t->comm, &value, 1, FERRY_INT32, 0));
    let_one_be_last(t, 0);
    if (t->rank == 0)
        return;
    EXPECT_STATUS(ferry_recv(t->comm, &value, 1, FERRY_INT32, 0, 0, NULL), FERRY_ERR_PEER_LOST);
    expect_failed_world(t, t->comm, FERRY_ERR_PEER_LOST, 0);
}

CASE(a_collective_without_a_finalized_rank, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    const int absent = t->size - 1;
    int32_t value = 1;
    let_one_be_last(t, absent);
    if (t->rank == absent)
        return;
    EXPECT_STATUS(ferry_allreduce(t->comm, &value, &value, 1, FERRY_INT32, FERRY_SUM),
                  FERRY_ERR_PEER_LOST);
    expect_failed_world(t, t->comm, FERRY_ERR_PEER_LOST, absent);
}

CASE(finalizing_with_a_send_running, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true)
{
    ferry_request *request;
    let_one_be_last(t, 0);
    if (t->rank == 0) {
        EXPECT_OK(ferry_issend(t->comm, NULL, 0, FERRY_BYTE, 1, 0, &request));
        return;
    }
    EXPECT_STATUS(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, 0, 1, NULL), FERRY_ERR_ABORTED);
    expect_failed_world(t, t->comm, FERRY_ERR_ABORTED, 0);
}

/* ---- Timeouts ------------------------------------------------------------------------------- */

/* Unlike a wait, this never times out. */
static ferry_status poll_for_failure(trial *t)
{
    ferry_status status;
    while ((status = ferry_comm_status(t->comm, NULL)) == FERRY_OK)
        sleep_milliseconds(2);
    return status;
}

CASE(timeout_names_the_call_and_the_rank, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true, .settings = "timeout = 1500ms")
{
    ferry_comm *pair;
    int32_t value = 1;
    EXPECT_OK(ferry_comm_subset(t->comm, 2, &pair));
    if (t->rank == 0)
        EXPECT_STATUS(ferry_allreduce(pair, &value, &value, 1, FERRY_INT32, FERRY_SUM),
                      FERRY_ERR_TIMEOUT);
    else
        EXPECT_STATUS(poll_for_failure(t), FERRY_ERR_TIMEOUT);
    EXPECT_ERROR_SAYS("allreduce #1");
    EXPECT_ERROR_SAYS("rank 1");
    expect_failed_world(t, t->comm, FERRY_ERR_TIMEOUT, ANY_RANK);
}

/* Each rank waits for the next, and the last for nobody. */
CASE(timeout_names_the_end_of_a_chain, .promise = 9, .min_ranks = 3, .ends_world = true,
     .host_only = true, .settings = "timeout = 2s")
{
    const int late = t->size - 1;
    char name[32];
    snprintf(name, sizeof name, "for rank %d (", late);
    if (t->rank == late)
        EXPECT_STATUS(poll_for_failure(t), FERRY_ERR_TIMEOUT);
    else
        EXPECT_STATUS(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, t->rank + 1, 0, NULL),
                      FERRY_ERR_TIMEOUT);
    EXPECT_ERROR_SAYS(name);
    expect_failed_world(t, t->comm, FERRY_ERR_TIMEOUT, late);
}

/* The late rank is outside Ferry, and most ranks wait for it only through others. */
CASE(timeout_names_the_rank_late_for_a_collective, .promise = 9, .min_ranks = 3, .ends_world = true,
     .host_only = true, .settings = "timeout = 2s")
{
    const int late = t->size - 2;
    int32_t value = 1;
    if (t->rank == late) {
        sleep_milliseconds(2800);
        EXPECT_STATUS(poll_for_failure(t), FERRY_ERR_TIMEOUT);
    } else {
        EXPECT_STATUS(ferry_allreduce(t->comm, &value, &value, 1, FERRY_INT32, FERRY_SUM),
                      FERRY_ERR_TIMEOUT);
    }
    expect_failed_world(t, t->comm, FERRY_ERR_TIMEOUT, late);
}

CASE(timeout_tells_of_a_deadlock, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true, .settings = "timeout = 2s")
{
    EXPECT_STATUS(ferry_recv(t->comm, NULL, 0, FERRY_BYTE, next_rank(t), 0, NULL),
                  FERRY_ERR_TIMEOUT);
    EXPECT_ERROR_SAYS("the ranks wait for each other");
}

/* ---- A killed process ----------------------------------------------------------------------- */

/* A launcher ends the job when one of its ranks dies. So the victim is a child of rank 0, which
 * takes that rank's place in a second world, and whose start-up data rank 0 passes on. */

static int exchange_in_world(const void *mine, void *all, size_t bytes, void *world)
{
    return ferry_allgather(world, mine, all, bytes, FERRY_BYTE) != FERRY_OK;
}

static int exchange_through_parent(const void *mine, void *all, size_t bytes, void *context)
{
    const int *link = context, ranks = link[1];
    return send(*link, &bytes, sizeof bytes, MSG_NOSIGNAL) <= 0 ||
           send(*link, mine, bytes, MSG_NOSIGNAL) <= 0 ||
           recv(*link, all, bytes * (size_t)ranks, MSG_WAITALL) <= 0;
}

static void pass_on_exchanges(trial *t, int link)
{
    for (size_t bytes; recv(link, &bytes, sizeof bytes, MSG_WAITALL) == sizeof bytes;) {
        uint8_t *all = trial_allocate(t, (size_t)t->size, bytes);
        EXPECT_EQUAL(recv(link, all, bytes, MSG_WAITALL), bytes);
        EXPECT_OK(ferry_allgather(t->host, all, all, bytes, FERRY_BYTE));
        EXPECT(send(link, all, bytes * (size_t)t->size, MSG_NOSIGNAL) > 0);
    }
}

static ferry_status join_second_world(trial *t, ferry_exchange exchange, void *context,
                                      ferry_comm **world)
{
    /* Warnings of the expected loss would bury a report. */
    char *settings = trial_allocate(t, strlen(t->settings) + 16, 1);
    sprintf(settings, "%s\nlog = error", t->settings);
    const ferry_options options = {.size = sizeof options,
                                   .settings = settings,
                                   .rank = t->rank,
                                   .ranks = t->size,
                                   .exchange = exchange,
                                   .exchange_context = context};
    return ferry_init(&options, world);
}

/* The child has all the victim's descriptors, and lives until `lifeline` closes. */
static bool leave_a_child(int link, int lifeline)
{
    const pid_t child = fork();
    if (child == 0) {
        close(link);
        _exit((int)TEMP_FAILURE_RETRY(read(lifeline, &(char){0}, 1)));
    }
    return child > 0;
}

static _Noreturn void be_the_victim(trial *t, int link, int lifeline, uint8_t *data)
{
    int context[2] = {link, t->size};
    ferry_comm *world;
    ferry_request *request;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
        join_second_world(t, exchange_through_parent, context, &world) == FERRY_OK &&
        ferry_barrier(world) == FERRY_OK && (lifeline < 0 || leave_a_child(link, lifeline)) &&
        ferry_iallreduce(world, data, data, t->max_bytes, FERRY_UINT8, FERRY_SUM, &request) ==
            FERRY_OK)
        raise(SIGKILL);
    fprintf(stderr, "the victim failed early: %s\n", ferry_last_error());
    _exit(1);
}

/* The two barriers tell the others that the victim is dead, and this rank that they have noticed.
 */
static void host_the_victim(trial *t, bool forks, uint8_t *data)
{
    int link[2], lifeline[2], status;
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) == 0);
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, lifeline) == 0);
    const pid_t victim = fork();
    if (victim == 0) {
        close(lifeline[0]);
        be_the_victim(t, link[1], forks ? lifeline[1] : -1, data);
    }
    EXPECT(victim > 0);
    close(link[1]);
    close(lifeline[1]);
    pass_on_exchanges(t, link[0]);
    close(link[0]);
    EXPECT_EQUAL(waitpid(victim, &status, 0), victim);
    EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    EXPECT_OK(ferry_barrier(t->host));
    EXPECT_OK(ferry_barrier(t->host));
    close(lifeline[0]);
}

/* It counts polls and not seconds, which load would use up. */
static void notice_in_spite_of_the_child(trial *t, ferry_comm *world)
{
    enum { POLLS = 2000 };
    for (int polls = 0; ferry_comm_status(world, NULL) == FERRY_OK; polls++) {
        if (polls == POLLS)
            FAIL("rank 0 was killed, and goes unnoticed while a child that it forked holds its "
                 "descriptors: close them in the child, or use detector_open()");
        sleep_milliseconds(2);
    }
}

static void outlive_the_victim(trial *t, bool forks, uint8_t *data)
{
    ferry_comm *world;
    EXPECT_OK(join_second_world(t, exchange_in_world, t->host, &world));
    /* The first two may or may not end before the death is known. */
    ferry_request *request;
    ferry_barrier(world);
    ferry_iallreduce(world, data, data, t->max_bytes, FERRY_UINT8, FERRY_SUM, &request);
    if (!forks)
        ferry_wait(&request, NULL);
    EXPECT_OK(ferry_barrier(t->host));
    if (forks) {
        notice_in_spite_of_the_child(t, world);
        ferry_wait(&request, NULL);
    }
    EXPECT_STATUS(ferry_barrier(world), FERRY_ERR_PEER_LOST);
    EXPECT_ERROR_SAYS("rank 0");
    expect_failed_world(t, world, FERRY_ERR_PEER_LOST, 0);
    EXPECT_OK(ferry_finalize(world));
    EXPECT_OK(ferry_barrier(t->host));
}

/* The second victim leaves a forked child, as a data loader's worker is. */
CASE(a_killed_process, .promise = 9, .min_ranks = 2, .processes_only = true, .host_only = true)
{
    uint8_t *data = trial_allocate(t, t->max_bytes, 1);
    for (int forks = 0; forks < 2; forks++)
        (t->rank == 0 ? host_the_victim : outlive_the_victim)(t, forks, data);
}

CASE(looking_out_for_a_finalized_rank, .promise = 9, .min_ranks = 2, .ends_world = true,
     .host_only = true, .on_request = true)
{
    if (t->rank != 0)
        return;
    ferry_request *receive = NULL;
    EXPECT_OK(ferry_irecv(t->comm, NULL, 0, FERRY_BYTE, 1, 0, &receive));
    for (int look = 0; look < 50; look++) {
        EXPECT_EQUAL(ferry_has_ended(receive, NULL), false);
        EXPECT_EQUAL(ferry_reap(1, &receive, &(size_t){1}, NULL, NULL), FERRY_AGAIN);
        sleep_milliseconds(10);
    }
    ferry_status status = FERRY_AGAIN;
    while (status == FERRY_AGAIN)
        status = ferry_test(&receive, NULL);
    EXPECT_STATUS(status, FERRY_ERR_PEER_LOST);
    expect_failed_world(t, t->comm, FERRY_ERR_PEER_LOST, 1);
}
