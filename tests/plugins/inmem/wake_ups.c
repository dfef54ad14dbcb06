/* A blocking call is woken although another thread, which fell asleep before it began, watches the
 * doorbell. Long sleeps never time out here, so a lost wake-up is a hang. */
#include "harness.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STOP_TAG = 1, LONG_SLEEP = 50000000, BYTES = 32 << 20, EAGER = 30000 };
enum { FITTING = 8 }; /* that many eager messages fill an inbox */

static atomic_bool sleeps_last, watcher_sleeps;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
FERRY_API int ppoll(struct pollfd *all, nfds_t count, const struct timespec *limit,
                    const sigset_t *mask)
{
    struct timespec left = limit ? *limit : (struct timespec){0};
    const bool lasts = !limit || (sleeps_last && (left.tv_sec > 0 || left.tv_nsec > LONG_SLEEP));
    watcher_sleeps = lasts;
    const long ready = syscall(SYS_ppoll, all, count, lasts ? NULL : &left, mask, _NSIG / 8);
    watcher_sleeps = false;
    return (int)ready;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
FERRY_API int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                     const struct timespec *until)
{
    return sleeps_last ? pthread_cond_wait(condition, mutex)
                       : pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, until);
}

static void *listen_for_stop(void *world)
{
    CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, STOP_TAG, NULL));
    return NULL;
}

/* Rank 0 makes the call beside a listener. Rank 1 answers once that has had time to sleep. */
static void beside_a_listener(ferry_comm *world, void (*call)(ferry_comm *world))
{
    if (ferry_rank(world) == 1) {
        job_meet();
        pause_for(0.02);
        call(world);
        job_meet();
        return;
    }
    pthread_t listener;
    sleeps_last = true;
    CHECK(pthread_create(&listener, NULL, listen_for_stop, world) == 0);
    EVENTUALLY(watcher_sleeps);
    job_meet();
    call(world);
    sleeps_last = false;
    CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 0, STOP_TAG));
    CHECK(pthread_join(listener, NULL) == 0);
    job_meet();
}

static void bcast(ferry_comm *world)
{
    int value = ferry_rank(world);
    CHECK_OK(ferry_bcast(world, &value, 1, FERRY_INT32, 1));
    CHECK_EQUAL(value, 1);
}

static void a_bcast_is_woken(ferry_comm *world)
{
    beside_a_listener(world, bcast);
}

static char eager[EAGER];

static void receive_eager(ferry_comm *world, int from, int until)
{
    for (int i = from; i < until; i++) {
        CHECK_OK(ferry_recv(world, eager, EAGER, FERRY_BYTE, 0, 0, NULL));
        CHECK(holds_only(eager, EAGER, i));
    }
}

static void send_eager(ferry_comm *world, int value)
{
    CHECK_OK(ferry_send(world, memset(eager, value, EAGER), EAGER, FERRY_BYTE, 1, 0));
}

static void one_more_than_fits(ferry_comm *world)
{
    if (ferry_rank(world) == 0)
        send_eager(world, FITTING);
    else
        receive_eager(world, 0, FITTING);
}

static void a_send_to_a_full_inbox_is_woken(ferry_comm *world)
{
    job_meet();
    for (int i = 0; ferry_rank(world) == 0 && i < FITTING; i++)
        send_eager(world, i);
    beside_a_listener(world, one_more_than_fits);
    if (ferry_rank(world) == 1)
        receive_eager(world, FITTING, FITTING + 1);
}

static void receive_alone(ferry_comm *world)
{
    if (ferry_rank(world) == 1)
        return;
    unsigned char *const data = filled(BYTES, 0);
    CHECK_OK(ferry_recv(world, data, BYTES, FERRY_BYTE, 1, 0, NULL));
    CHECK(holds_only(data, BYTES, 1));
    free(data);
}

/* For so long a message, the receiver's patience outlasts its spinning. */
static void a_receive_whose_sender_is_away_takes_over(ferry_comm *world)
{
    unsigned char *const data = filled(BYTES, 1);
    for (int i = 0; i < 3; i++) { /* the third is staged */
        ferry_request *send = NULL;
        CHECK_OK(ferry_rank(world) == 1 ? ferry_isend(world, data, BYTES, FERRY_BYTE, 0, 0, &send)
                                        : ferry_probe(world, 1, 0, &(ferry_message){0}));
        beside_a_listener(world, receive_alone);
        CHECK_OK(ferry_wait(&send, NULL));
    }
    free(data);
}

int main(int argc, char **argv)
{
#define THREADED(test) \
    TEST_JOB(test, .ranks = 2, .thread_level = FERRY_THREAD_MULTIPLE, .seconds = 20)
    const test_case tests[] = {THREADED(a_bcast_is_woken),
                               THREADED(a_send_to_a_full_inbox_is_woken),
                               THREADED(a_receive_whose_sender_is_away_takes_over)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
