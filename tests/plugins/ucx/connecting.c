/* A rank dies at each step of making a connection, and UCX meets that before the detector does. */
#include "harness.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fatal_round;

static void expect_loss(ferry_comm *world)
{
    int concerned = -1;
    CHECK(ferry_recv(world, NULL, 0, FERRY_BYTE, 1, 1, NULL) == FERRY_ERR_PEER_LOST);
    CHECK(ferry_comm_status(world, &concerned) == FERRY_ERR_PEER_LOST && concerned == 1);
}

/* ---- Shared memory -------------------------------------------------------------------------- */

static int attachments_before_death = -1;

/* Stands in for libc's, also in UCX. */
__attribute__((visibility("default"))) void *shmat(int shmid, const void *shmaddr, int shmflg)
{
    if (attachments_before_death >= 0 && attachments_before_death-- == 0)
        job_kill(1);
    return (void *)syscall(SYS_shmat, shmid, shmaddr, shmflg); // NOLINT(performance-no-int-to-ptr)
}

static void keep_ucx_from_patching_that(void)
{
    setenv("UCX_MEM_EVENTS", "no", 1);
}

static void die_before_an_attachment(ferry_comm *world)
{
    ferry_window *window = NULL;
    if (ferry_rank(world) == 0)
        attachments_before_death = fatal_round;
    if (ferry_window_create(world, 4096, &window) == FERRY_OK)
        (void)ferry_fence(window);
    if (ferry_rank(world) == 0) {
        CHECK(fatal_round > 0 || attachments_before_death < 0);
        job_kill(1);
    }
    expect_loss(world);
}

/* Its queue and its buffers go with it, between UCX's learning of them and using them.
 */
static void a_rank_may_die_as_its_memory_is_being_attached(void)
{
    for (fatal_round = 0; fatal_round < 3; fatal_round++)
        job_run((job){.ranks = 2,
                      .settings = "ucx.transports = sm,self",
                      .before_init = keep_ucx_from_patching_that,
                      .body = die_before_an_attachment,
                      .killed = 1U << 1});
}

/* ---- TCP ------------------------------------------------------------------------------------ */

enum { POLLS_MAX = 3 };
enum { POLLED, NOTICED };

static bool delays_the_detector;

/* Stands in for libc's. Only the detector's thread polls with no limit. */
__attribute__((visibility("default"))) int ppoll(struct pollfd *fds, nfds_t nfds,
                                                 const struct timespec *timeout, const sigset_t *ss)
{
    struct timespec left = timeout ? *timeout : (struct timespec){0};
    const int ready = (int)syscall(SYS_ppoll, fds, nfds, timeout ? &left : NULL, ss, _NSIG / 8);
    if (!timeout && delays_the_detector)
        pause_for(0.05);
    return ready;
}

static void poll_slowly(ferry_request **request, int polls)
{
    for (; polls > 0; polls--) {
        pause_for(0.002);
        CHECK(ferry_test(request, NULL) == FERRY_AGAIN);
    }
}

/* Rank 1 and then rank 0 dial each other, and take some steps of the handshake. A child that
 * outlives rank 1 keeps its port open. */
static void die_in_the_handshake(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    ferry_request *request = NULL;
    delays_the_detector = true;
    if (rank == 1 && fatal_round % 2 && fork() == 0) {
        alarm(20);
        job_await(NOTICED, 1);
        _exit(0);
    }
    job_await(POLLED, 1 - rank);
    pause_for(0.005);
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1 - rank, 0, &request));
    poll_slowly(&request,
                rank == 0 ? fatal_round / 2 % POLLS_MAX : 1 + fatal_round / 2 / POLLS_MAX);
    job_signal(POLLED);
    if (rank == 1)
        pause();
    job_kill(1);
    expect_loss(world);
    job_signal(NOTICED);
}

static void a_rank_may_die_as_two_dial_each_other(void)
{
    for (fatal_round = 0; fatal_round < 2 * POLLS_MAX * POLLS_MAX; fatal_round++)
        job_run((job){.ranks = 2,
                      .settings = "ucx.transports = tcp,self\nucx.devices = lo",
                      .body = die_in_the_handshake,
                      .killed = 1U << 1});
}

/* Rank 0 dials. Rank 1 answers, and then wants the same connection for itself. Rank 0 reads both at
 * once, when it is too late to send what it has. */
static void die_having_answered(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    ferry_request *request = NULL;
    delays_the_detector = true;
    if (rank == 1) {
        job_await(POLLED, 1);
        for (int polls = 0; polls < 4; polls++) {
            pause_for(0.002);
            CHECK_OK(ferry_comm_status(world, NULL));
        }
    }
    CHECK_OK(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1 - rank, 0, &request));
    for (int sends = 0; sends < 2; sends++)
        CHECK_OK(ferry_isend(world, NULL, 0, FERRY_BYTE, 1 - rank, 2, &(ferry_request *){NULL}));
    poll_slowly(&request, 1 + fatal_round);
    job_signal(POLLED);
    if (rank == 1)
        pause();
    job_await(POLLED, 2);
    job_kill(1);
    expect_loss(world);
}

static void a_rank_may_die_having_answered(void)
{
    for (fatal_round = 0; fatal_round < POLLS_MAX; fatal_round++)
        job_run((job){.ranks = 2,
                      .settings = "ucx.transports = tcp,self\nucx.devices = lo",
                      .body = die_having_answered,
                      .killed = 1U << 1});
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_rank_may_die_as_its_memory_is_being_attached),
        TEST(a_rank_may_die_as_two_dial_each_other),
        TEST(a_rank_may_die_having_answered),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
