/* A rank dies at each step of making a connection, and UCX meets that before the watch does. */
#include "job.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fatal_round;

static void expect_loss(ferry_comm *world)
{
    int concerned = -1;
    REQUIRE(ferry_recv(world, NULL, 0, FERRY_BYTE, 1, 1, NULL) == FERRY_ERR_PEER_LOST);
    REQUIRE(ferry_comm_status(world, &concerned) == FERRY_ERR_PEER_LOST && concerned == 1);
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
        REQUIRE(fatal_round > 2 || attachments_before_death < 0);
        job_kill(1);
    }
    expect_loss(world);
}

/* Its queue, its buffers and its window go with it, between UCX's learning of them and using them.
 */
static void a_rank_may_die_as_its_memory_is_being_attached(void **state)
{
    (void)state;
    for (fatal_round = 0; fatal_round < 6; fatal_round++)
        job_run(&(job){.ranks = 2,
                       .settings = "ucx.transports = sm,self",
                       .before_init = keep_ucx_from_patching_that,
                       .body = die_before_an_attachment,
                       .killed = 1U << 1});
}

static int markings_before_death = -1;
static _Atomic int *unmarked; /* which the ranks share */

/* Stands in for libc's, also in UCX. */
__attribute__((visibility("default"))) int shmctl(int shmid, int cmd, struct shmid_ds *buf)
{
    if (cmd == IPC_RMID && markings_before_death >= 0 && markings_before_death-- == 0) {
        *unmarked = shmid;
        (void)raise(SIGKILL);
    }
    return (int)syscall(SYS_shmctl, shmid, cmd, buf);
}

static void die_making_a_window(ferry_comm *world)
{
    ferry_window *window = NULL;
    if (ferry_rank(world) == 1)
        markings_before_death = 0;
    REQUIRE(ferry_window_create(world, 4096, &window) == FERRY_ERR_PEER_LOST);
    _exit(0);
}

/* The plugin is loaded by now. */
static void die_making_the_next_worker(ferry_comm *world)
{
    ferry_comm *next = NULL;
    if (ferry_rank(world) == 1)
        markings_before_death = 0;
    REQUIRE(job_init(&next) != FERRY_OK);
}

static void a_survivor_removes_the_segment_that_a_rank_died_making(void **state)
{
    (void)state;
    unmarked =
        mmap(NULL, sizeof *unmarked, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(unmarked != MAP_FAILED);
    void (*const bodies[])(ferry_comm *) = {die_making_a_window, die_making_the_next_worker};
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++) {
        job_run(&(job){.ranks = 2,
                       .settings = "ucx.transports = sm,self",
                       .body = bodies[i],
                       .killed = 1U << 1});
        assert_int_equal(shmctl(*unmarked, IPC_RMID, NULL), -1);
    }
}

/* ---- TCP ------------------------------------------------------------------------------------ */

enum { POLLS_MAX = 3 };
enum { POLLED, NOTICED };

static bool delays_the_watch;

/* Stands in for libc's. Only the watch's thread polls with no limit. */
__attribute__((visibility("default"))) int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    const struct timespec limit = {timeout / 1000, timeout % 1000 * 1000000L};
    const int ready = ppoll(fds, nfds, timeout < 0 ? NULL : &limit, NULL);
    if (timeout < 0 && delays_the_watch)
        pause_for(0.05);
    return ready;
}

static void poll_slowly(ferry_request **request, int polls)
{
    for (; polls > 0; polls--) {
        pause_for(0.002);
        REQUIRE(ferry_test(request, NULL) == FERRY_AGAIN);
    }
}

/* Rank 1 and then rank 0 dial each other, and take some steps of the handshake. A child that
 * outlives rank 1 keeps its port open. */
static void die_in_the_handshake(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    ferry_request *request = NULL;
    delays_the_watch = true;
    if (rank == 1 && fatal_round % 2 && fork() == 0) {
        alarm(20);
        job_await(NOTICED, 1);
        _exit(0);
    }
    job_await(POLLED, 1 - rank);
    pause_for(0.005);
    MUST(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1 - rank, 0, &request));
    poll_slowly(&request,
                rank == 0 ? fatal_round / 2 % POLLS_MAX : 1 + fatal_round / 2 / POLLS_MAX);
    job_signal(POLLED);
    if (rank == 1)
        pause();
    job_kill(1);
    expect_loss(world);
    job_signal(NOTICED);
}

static void a_rank_may_die_as_two_dial_each_other(void **state)
{
    (void)state;
    for (fatal_round = 0; fatal_round < 2 * POLLS_MAX * POLLS_MAX; fatal_round++)
        job_run(&(job){.ranks = 2,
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
    delays_the_watch = true;
    if (rank == 1) {
        job_await(POLLED, 1);
        for (int polls = 0; polls < 4; polls++) {
            pause_for(0.002);
            MUST(ferry_comm_status(world, NULL));
        }
    }
    MUST(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1 - rank, 0, &request));
    for (int sends = 0; sends < 2; sends++)
        MUST(ferry_isend(world, NULL, 0, FERRY_BYTE, 1 - rank, 2, &(ferry_request *){NULL}));
    poll_slowly(&request, 1 + fatal_round);
    job_signal(POLLED);
    if (rank == 1)
        pause();
    job_await(POLLED, 2);
    job_kill(1);
    expect_loss(world);
}

static void a_rank_may_die_having_answered(void **state)
{
    (void)state;
    for (fatal_round = 0; fatal_round < POLLS_MAX; fatal_round++)
        job_run(&(job){.ranks = 2,
                       .settings = "ucx.transports = tcp,self\nucx.devices = lo",
                       .body = die_having_answered,
                       .killed = 1U << 1});
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_may_die_as_its_memory_is_being_attached),
        cmocka_unit_test(a_survivor_removes_the_segment_that_a_rank_died_making),
        cmocka_unit_test(a_rank_may_die_as_two_dial_each_other),
        cmocka_unit_test(a_rank_may_die_having_answered),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
