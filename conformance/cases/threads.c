/* Thread levels: several threads of one rank call its world. */
#include "call.h"

enum { WORKERS = 3 };

/* A transport may give less than was asked for, as an MPI that the program has started may. */
static bool is_provided(trial *t, ferry_thread_level asked)
{
    const ferry_thread_level provided = ferry_thread_level_provided(t->comm);
    EXPECT(provided >= FERRY_THREAD_SINGLE && provided <= asked);
    int32_t all_have_it = provided == asked;
    EXPECT_OK(ferry_allreduce(t->comm, &all_have_it, &all_have_it, 1, FERRY_INT32, FERRY_LAND));
    return all_have_it;
}

CASE(single_is_provided, .promise = 0, .host_only = true, .thread_level = FERRY_THREAD_SINGLE)
{
    EXPECT(is_provided(t, FERRY_THREAD_SINGLE));
}

static void wait_in_thread(trial *t, int thread, void *request)
{
    (void)thread;
    EXPECT_OK(ferry_wait(request, NULL));
}

CASE(by_default_threads_take_turns, .promise = 0, .host_only = true)
{
    if (!is_provided(t, FERRY_THREAD_SERIALIZED))
        return;
    call_shape shape = random_shape(t, FERRY_ALLREDUCE, t->size);
    shape.nonblocking = true;
    call *c = call_prepare(t, t->comm, &shape);
    ferry_request *request;
    EXPECT_OK(call_start(c, &request));
    trial_in_threads(t, 1, wait_in_thread, &request);
    call_finish(t, c);
}

/* Collectives on a communicator of its own, and messages on the shared one with a tag of its own.
 */
static void work(trial *t, int thread, void *comms)
{
    ferry_comm *own = ((ferry_comm **)comms)[thread], *copy;
    t->random = mix(t->random, (uint64_t)thread);
    EXPECT_OK(ferry_comm_dup(own, &copy));
    for (int round = 0; round < 4 + (60 / t->size); round++) {
        const call_shape shape =
            random_shape(t, (ferry_collective)trial_below(t, COLLECTIVE_COUNT), t->size);
        call_check(t, round % 2 ? own : copy, &shape);

        const size_t bytes = trial_below(t, round % 4 ? 100 : t->max_bytes / 2);
        const uint64_t seed = trial_random(t);
        buffer *sent = buffer_create(t, bytes, 0, seed), *received = buffer_create(t, bytes, 0, 0);
        ferry_request *send;
        fill_pattern(received->model, bytes, seed);
        trial_note(t, "thread %d's message of %zu bytes", thread, bytes);
        EXPECT_OK(ferry_isend(t->comm, sent->data, bytes, FERRY_BYTE, next_rank(t), thread, &send));
        EXPECT_OK(
            ferry_recv(t->comm, received->data, bytes, FERRY_BYTE, previous_rank(t), thread, NULL));
        EXPECT_OK(ferry_wait(&send, NULL));
        EXPECT_BUFFER(received);
    }
    EXPECT_OK(ferry_comm_free(copy));
}

/* Thread 0 falls asleep in a receive that only another thread of its rank can satisfy. */
static void relay(trial *t, int thread, void *arg)
{
    (void)arg;
    int32_t value = thread ? 42 : 0;
    if (thread == 0) {
        EXPECT_OK(ferry_recv(t->comm, &value, 1, FERRY_INT32, t->rank, WORKERS, NULL));
    } else {
        sleep_milliseconds(10);
        EXPECT_OK(ferry_barrier(t->comm));
        EXPECT_OK(ferry_ssend(t->comm, &value, 1, FERRY_INT32, t->rank, WORKERS));
    }
    EXPECT_EQUAL(value, 42);
}

CASE(many_call_at_once, .promise = 0, .host_only = true, .thread_level = FERRY_THREAD_MULTIPLE)
{
    if (!is_provided(t, FERRY_THREAD_MULTIPLE))
        return;
    ferry_comm *comms[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        EXPECT_OK(ferry_comm_dup(t->comm, &comms[i]));
    trial_in_threads(t, WORKERS, work, comms);
    trial_in_threads(t, 2, relay, NULL);
    for (int i = 0; i < WORKERS; i++)
        EXPECT_OK(ferry_comm_free(comms[i]));
}
