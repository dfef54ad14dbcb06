/* Which polls and waits fail once rank 1 has finalized, and when a thread's exit loses its rank. */
#include "clock.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

/* The polls are 20 ms apart, and all of them far outlast the grace. */
enum { POLLS = 100 };
static const double POLL_SECONDS = 0.02;

static void poll_in_vain(ferry_comm *world, ferry_request *request)
{
    ferry_status status;
    int lost;
    while ((status = ferry_test(&request, NULL)) == FERRY_AGAIN)
        clock_skip(POLL_SECONDS);
    CHECK(status == FERRY_ERR_PEER_LOST && error_says("which has finalized"));
    CHECK(ferry_comm_status(world, &lost) == FERRY_ERR_PEER_LOST && lost == 1);
}

static void poll_a_receive(ferry_comm *world)
{
    ferry_request *request;
    if (ferry_rank(world) == 1)
        return;
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &request));
    poll_in_vain(world, request);
}

static void poll_a_collective(ferry_comm *world)
{
    ferry_request *request;
    if (ferry_rank(world) == 1)
        return;
    CHECK_OK(ferry_ibarrier(world, &request));
    poll_in_vain(world, request);
}

static void peek_at_a_collective(ferry_comm *world)
{
    ferry_request *request;
    if (ferry_rank(world) == 1)
        return;
    CHECK_OK(ferry_ibarrier(world, &request));
    while (!ferry_peek(request))
        clock_skip(POLL_SECONDS);
    poll_in_vain(world, request);
}

static void reap_a_send(ferry_comm *world)
{
    ferry_request *both[2];
    if (ferry_rank(world) == 1)
        return;
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &both[0]));
    CHECK_OK(ferry_issend(world, NULL, 0, FERRY_BYTE, 1, 0, &both[1]));
    for (int i = 0; i < POLLS; i++, clock_skip(POLL_SECONDS))
        CHECK(!ferry_peek(both[1]));
    ferry_status status;
    while ((status = ferry_reap(2, both, &(size_t){2}, NULL, NULL)) == FERRY_AGAIN)
        clock_skip(POLL_SECONDS);
    CHECK(status == FERRY_ERR_PEER_LOST && error_says("send to rank 1"));
}

static void polling_for_that_rank_fails(void)
{
    clock_job((job){.ranks = 2, .body = poll_a_receive});
    clock_job((job){.ranks = 2, .body = poll_a_collective});
    clock_job((job){.ranks = 2, .body = peek_at_a_collective});
    clock_job((job){.ranks = 2, .body = reap_a_send});
}

static void look_out(ferry_comm *world)
{
    ferry_request *from_any, *untested;
    if (ferry_rank(world) == 1)
        return;
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, 0, &from_any));
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, 0, &untested));
    for (int i = 0; i < POLLS; i++) {
        CHECK(ferry_test(&from_any, NULL) == FERRY_AGAIN);
        CHECK(ferry_iprobe(world, 1, 0, NULL) == FERRY_AGAIN);
        clock_skip(POLL_SECONDS);
    }
    CHECK_OK(ferry_cancel(&untested));
    CHECK(ferry_wait(&from_any, NULL) == FERRY_ERR_PEER_LOST);
}

static void looking_out_for_a_message_fails_only_once_it_waits(void)
{
    clock_job((job){.ranks = 2, .body = look_out});
}

static void *stop_the_listener(void *world)
{
    while (!job_has_logged("no other rank can match it"))
        clock_skip(1);
    for (int second = 0; second < 180; second++) /* in which it must not warn again */
        clock_skip(1);
    ferry_send(world, NULL, 0, FERRY_BYTE, 0, 0);
    return NULL;
}

static void listen_to_the_end(ferry_comm *world)
{
    pthread_t other;
    ferry_message got;
    if (ferry_rank(world) == 1)
        return;
    pthread_create(&other, NULL, stop_the_listener, world);
    ferry_recv(world, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, 0, &got);
    pthread_join(other, NULL);
    CHECK(got.status == FERRY_OK && got.source == 0);
}

static void a_wait_that_another_thread_may_end_warns_and_goes_on(void)
{
    const char *const log = clock_job(
        (job){.ranks = 2, .body = listen_to_the_end, .thread_level = FERRY_THREAD_MULTIPLE});
    CHECK_EQUAL(count_of("has waited 60 s; no other rank can match it any more", log), 1);
}

static ferry_comm *join(int rank, ferry_thread_level level)
{
    const ferry_options options = {
        .size = sizeof options, .thread_level = level, .group = "pair", .rank = rank, .ranks = 2};
    ferry_comm *world = NULL;
    ferry_init(&options, &world);
    return world;
}

static int exit_the_thread(ferry_comm *world, void *noticed)
{
    int lost;
    if (ferry_rank(world) == 1)
        pthread_exit(NULL);
    *(bool *)noticed = ferry_barrier(world) == FERRY_ERR_PEER_LOST &&
                       ferry_comm_status(world, &lost) == FERRY_ERR_PEER_LOST && lost == 1;
    return 0;
}

static void a_rank_whose_thread_exits_is_lost(void)
{
    bool noticed = false;
    CHECK_EQUAL(ferry_run_threads(2, NULL, exit_the_thread, &noticed), FERRY_ERR_PEER_LOST);
    CHECK_CONTAINS(ferry_last_error(), "is lost: its thread has exited");
    CHECK(noticed);
}

/* Rank 1, whose thread makes its world, does `before_exit` if there is one, and exits. */
typedef struct leaver {
    ferry_thread_level level;
    void (*before_exit)(struct leaver *self);
    pthread_key_t finalizer;
    pthread_t thread;
    atomic_int joined;
    ferry_comm *world;
    atomic_bool may_exit;
} leaver;

/* Or the exit could fail rank 0's start. */
static void await_both(leaver *self)
{
    for (self->joined++; self->joined < 2;)
        sched_yield();
}

static void *join_and_exit(void *argument)
{
    leaver *const self = argument;
    self->world = join(1, self->level);
    await_both(self);
    if (self->before_exit)
        self->before_exit(self);
    return NULL;
}

/* Returns rank 0's world, once rank 1 has its own. */
static ferry_comm *join_with(leaver *other)
{
    pthread_create(&other->thread, NULL, join_and_exit, other);
    ferry_comm *const world = join(0, other->level);
    await_both(other);
    CHECK(world && other->world);
    return world;
}

static void see_off(leaver *other)
{
    other->may_exit = true;
    pthread_join(other->thread, NULL);
}

static void linger(leaver *self)
{
    while (!self->may_exit)
        pause_for(0.001);
}

static void expect_loss(ferry_comm *world, leaver *other)
{
    int lost;
    CHECK_EQUAL(ferry_barrier(world), FERRY_ERR_PEER_LOST);
    CHECK_CONTAINS(ferry_last_error(), "is lost: its thread has exited");
    CHECK_CONTAINS(ferry_last_error(), "ferry_watch_thread()");
    CHECK_EQUAL(ferry_comm_status(world, &lost), FERRY_ERR_PEER_LOST);
    CHECK_EQUAL(lost, 1);
    CHECK_EQUAL(ferry_watch_thread(other->world, true), FERRY_ERR_PEER_LOST);
    CHECK_OK(ferry_finalize(world));
    CHECK_OK(ferry_finalize(other->world));
}

static void expect_no_loss(ferry_comm *world, leaver *other)
{
    CHECK_OK(ferry_send(other->world, NULL, 0, FERRY_BYTE, 0, 0));
    CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, 1, 0, NULL));
    CHECK_OK(ferry_comm_status(world, NULL));
    CHECK_OK(ferry_finalize(world));
    CHECK_OK(ferry_finalize(other->world));
}

static void so_is_one_of_a_group_at_every_thread_level(void)
{
    for (ferry_thread_level level = FERRY_THREAD_DEFAULT; level <= FERRY_THREAD_MULTIPLE; level++) {
        leaver other = {.level = level};
        ferry_comm *const world = join_with(&other);
        see_off(&other);
        expect_loss(world, &other);
    }
}

static void exit_soon(leaver *self)
{
    linger(self);
    pause_for(0.02);
}

/* At the default level too, where calls take no lock: the thread sanitizer would see a race. */
static void it_may_exit_in_the_middle_of_another_threads_call(void)
{
    for (int round = 0; round < 20; round++) {
        leaver other = {.before_exit = round == 0 ? exit_soon : round % 2 ? linger : NULL};
        ferry_comm *const world = join_with(&other);
        other.may_exit = true;
        CHECK_EQUAL(ferry_recv(other.world, NULL, 0, FERRY_BYTE, 0, 0, NULL), FERRY_ERR_PEER_LOST);
        see_off(&other);
        expect_loss(world, &other);
    }
}

static void let_go(leaver *self)
{
    ferry_watch_thread(self->world, false);
}

static void the_old_thread_may_hand_its_world_over(void)
{
    leaver other = {.before_exit = let_go};
    ferry_comm *const world = join_with(&other);
    see_off(&other);
    expect_no_loss(world, &other);
}

static void the_new_thread_may_take_it_over(void)
{
    leaver other = {.before_exit = linger};
    ferry_comm *const world = join_with(&other);
    CHECK_EQUAL(ferry_watch_thread(NULL, true), FERRY_ERR_ARGUMENT);
    CHECK_OK(ferry_watch_thread(other.world, true));
    see_off(&other);
    expect_no_loss(world, &other);
}

static void *take_over_and_exit(void *world)
{
    ferry_watch_thread(world, true);
    return NULL;
}

static void then_it_is_the_new_threads_exit_that_counts(void)
{
    leaver other = {.before_exit = let_go};
    ferry_comm *const world = join_with(&other);
    see_off(&other);
    pthread_create(&other.thread, NULL, take_over_and_exit, other.world);
    see_off(&other);
    expect_loss(world, &other);
}

static void let_go_late(leaver *self)
{
    linger(self);
    let_go(self);
}

static void *take_over_and_outlast(void *argument)
{
    leaver *const other = argument;
    ferry_watch_thread(other->world, true);
    see_off(other);
    return NULL;
}

static void the_old_thread_lets_go_only_of_its_own_watch(void)
{
    leaver other = {.before_exit = let_go_late};
    ferry_comm *const world = join_with(&other);
    pthread_t heir;
    pthread_create(&heir, NULL, take_over_and_outlast, &other);
    pthread_join(heir, NULL);
    CHECK_EQUAL(ferry_comm_status(world, NULL), FERRY_ERR_PEER_LOST);
    expect_loss(world, &other);
}

static void *start_alone(void *argument)
{
    leaver *const self = argument;
    ferry_init(&(ferry_options){.size = sizeof(ferry_options), .thread_level = self->level},
               &self->world);
    return NULL;
}

static void a_process_is_lost_with_the_only_thread_that_may_call(void)
{
    for (ferry_thread_level level = FERRY_THREAD_DEFAULT; level <= FERRY_THREAD_MULTIPLE; level++) {
        leaver only = {.level = level};
        pthread_create(&only.thread, NULL, start_alone, &only);
        see_off(&only);
        const bool alone = level == FERRY_THREAD_SINGLE || level == FERRY_THREAD_FUNNELED;
        CHECK_EQUAL(ferry_comm_status(only.world, NULL), alone ? FERRY_ERR_PEER_LOST : FERRY_OK);
        CHECK_OK(ferry_finalize(only.world));
    }
}

/* It blocks all signals, so only SIGKILL would end a process that had no other. */
static void the_progress_thread_ends_with_a_lost_rank(void)
{
    const ferry_options options = {.size = sizeof options, .settings = "progress = thread"};
    ferry_comm *world;
    CHECK_OK(ferry_init(&options, &world));
    const int before = count_threads();
    pthread_t heir;
    pthread_create(&heir, NULL, take_over_and_exit, world);
    pthread_join(heir, NULL);
    EVENTUALLY(count_threads() < before);
    CHECK_OK(ferry_finalize(world));
}

/* In the later rounds the first thread exits meanwhile, and either may win. */
static void another_thread_may_finalize_while_the_first_lives(void)
{
    for (int round = 0; round < 20; round++) {
        leaver other = {.before_exit = round == 0 ? linger : NULL};
        ferry_comm *const world = join_with(&other);
        CHECK_OK(ferry_finalize(other.world));
        see_off(&other);
        const ferry_status status = ferry_comm_status(world, NULL);
        CHECK(status == FERRY_OK || (round > 0 && status == FERRY_ERR_PEER_LOST));
        CHECK_OK(ferry_finalize(world));
    }
}

static void leave_it_to_the_destructor(leaver *self)
{
    pthread_setspecific(self->finalizer, self->world);
}

static void finalize(void *world)
{
    ferry_finalize(world);
}

static void a_thread_may_finalize_in_a_destructor(void)
{
    leaver other = {.before_exit = leave_it_to_the_destructor};
    /* It is made after the library's key, so that its destructor runs later. */
    CHECK_EQUAL(pthread_key_create(&other.finalizer, finalize), 0);
    ferry_comm *const world = join_with(&other);
    see_off(&other);
    CHECK_OK(ferry_comm_status(world, NULL));
    CHECK_OK(ferry_finalize(world));
    pthread_key_delete(other.finalizer);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(polling_for_that_rank_fails),
                               TEST(looking_out_for_a_message_fails_only_once_it_waits),
                               TEST(a_wait_that_another_thread_may_end_warns_and_goes_on),
                               TEST(a_rank_whose_thread_exits_is_lost),
                               TEST(so_is_one_of_a_group_at_every_thread_level),
                               TEST(it_may_exit_in_the_middle_of_another_threads_call),
                               TEST(the_old_thread_may_hand_its_world_over),
                               TEST(the_new_thread_may_take_it_over),
                               TEST(then_it_is_the_new_threads_exit_that_counts),
                               TEST(the_old_thread_lets_go_only_of_its_own_watch),
                               TEST(a_process_is_lost_with_the_only_thread_that_may_call),
                               TEST(the_progress_thread_ends_with_a_lost_rank),
                               TEST(another_thread_may_finalize_while_the_first_lives),
                               TEST(a_thread_may_finalize_in_a_destructor)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
