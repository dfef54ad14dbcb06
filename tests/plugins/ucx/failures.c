/* How worlds over ucx end: ranks that are killed or stopped (promise 9). */
#include "job.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LONG = 16 << 20, VICTIM = 3 };
enum { READY, STRUCK, NOTICED, FINISHED };

/* UCX alone takes 19 s, or for ever. The margin over the promised second is for a loaded machine.
 */
static const double notice_seconds = 4;

static void expect_failure(ferry_comm *world, ferry_status got, ferry_status wanted, int rank)
{
    int concerned = -1;
    REQUIRE(got == wanted);
    REQUIRE(ferry_comm_status(world, &concerned) == wanted && concerned == rank);
}

static ferry_status wait_for_anyone(ferry_comm *world)
{
    return ferry_recv(world, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, 0, NULL);
}

/* ---- Killed --------------------------------------------------------------------------------- */

static pid_t (*make_child)(void);

static pid_t fork_behind_libc(void)
{
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void die_leaving_child(ferry_comm *world)
{
    const int others = ferry_size(world) - 1;
    if (ferry_rank(world) == VICTIM) {
        job_await(READY, others);
        if (make_child && make_child() == 0) {
            alarm(20);
            job_await(NOTICED, others);
            _exit(0);
        }
        job_signal(STRUCK);
        kill(getpid(), SIGKILL);
    }
    job_signal(READY);
    expect_failure(world, wait_for_anyone(world), FERRY_ERR_PEER_LOST, VICTIM);
    REQUIRE(strstr(ferry_last_error(), "rank 3 (host "));
    REQUIRE(job_await(STRUCK, 1) < notice_seconds);
    job_signal(NOTICED);
}

static void an_unreaped_rank_is_named_even_if_a_child_outlives_it(void **state)
{
    (void)state;
    pid_t (*const ways[])(void) = {NULL, fork, fork_behind_libc};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        make_child = ways[i];
        job_run(&(job){.ranks = 5, .body = die_leaving_child, .killed = 1U << VICTIM});
    }
}

/* Of 12 ranks, 0 is no neighbor of 3. The ranks between them stay outside Ferry, or are stopped. */
static void die_among_busy_ranks(ferry_comm *world)
{
    if (ferry_rank(world) == VICTIM) {
        job_await(STRUCK, 1);
        kill(getpid(), SIGKILL);
    }
    if (ferry_rank(world) == 0) {
        job_await(READY, ferry_size(world) - 2);
        job_stop(1);
        job_stop(2);
        job_signal(STRUCK);
    } else {
        job_signal(READY);
        job_await(NOTICED, 1);
    }
    expect_failure(world, wait_for_anyone(world), FERRY_ERR_PEER_LOST, VICTIM);
    job_resume(1);
    job_resume(2);
    job_signal(NOTICED);
}

static void news_passes_busy_and_stopped_ranks(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 12, .body = die_among_busy_ranks, .killed = 1U << VICTIM});
}

static int fatal_round;

static void die_in_traffic(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    const int size = ferry_size(world);
    unsigned char *out = filled(LONG / 16, rank);
    unsigned char *in = filled(LONG / 16, 0);
    /* The subject is a death in mid-transfer, so all connections are made first. */
    for (int step = 1; step < size; step++) {
        ferry_request *request = NULL;
        MUST(ferry_issend(world, NULL, 0, FERRY_BYTE, (rank + step) % size, 0, &request));
        MUST(ferry_recv(world, NULL, 0, FERRY_BYTE, (rank + size - step) % size, 0, NULL));
        MUST(ferry_wait(&request, NULL));
    }
    ferry_window *window = NULL;
    ferry_status status = ferry_window_create(world, LONG / 16, &window);
    for (int round = 0; status == FERRY_OK; round++) {
        const size_t bytes = (size_t)LONG / 16 >> (round % 4 * 3);
        const int from = (rank + size - 1) % size;
        ferry_request *requests[2] = {NULL, NULL};
        (void)ferry_irecv(world, in, bytes, FERRY_BYTE, from, 0, &requests[0]);
        (void)ferry_isend(world, out, bytes, FERRY_BYTE, (rank + 1) % size, 0, &requests[1]);
        (void)ferry_put(window, out, bytes, from, 0);
        if (rank == VICTIM && round == fatal_round && ferry_comm_status(world, NULL) == FERRY_OK)
            kill(getpid(), SIGKILL);
        (void)ferry_waitall(2, requests, NULL);
        status = ferry_fence(window);
        REQUIRE(status != FERRY_OK || holds_only(in, bytes, from));
    }
    expect_failure(world, status, FERRY_ERR_PEER_LOST, VICTIM);
    free(out);
    free(in);
}

static void a_rank_killed_in_mid_transfer_is_named(void **state)
{
    (void)state;
    for (fatal_round = 0; fatal_round < 5; fatal_round++)
        job_run(&(job){.ranks = 4, .body = die_in_traffic, .killed = 1U << VICTIM});
}

static void abort_and_vanish(ferry_comm *world)
{
    if (ferry_rank(world) == VICTIM) {
        job_await(READY, ferry_size(world) - 1);
        MUST(ferry_abort(world, "the input is missing"));
        kill(getpid(), SIGKILL);
    }
    job_signal(READY);
    expect_failure(world, wait_for_anyone(world), FERRY_ERR_ABORTED, VICTIM);
    REQUIRE(strstr(ferry_last_error(), "the input is missing"));
}

static void an_abort_outruns_the_death_that_follows_it(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 6, .body = abort_and_vanish, .killed = 1U << VICTIM});
}

/* ---- Stopped -------------------------------------------------------------------------------- */

/* Rank 1 has announced a long message, which rank 0's receive matches. It resumes after rank 0 has
 * timed out, and must reach neither that buffer, nor the one that rank 0 was sending, nor the
 * window. */
static void outlast_a_stopped_peer(ferry_comm *world)
{
    unsigned char *out = filled(LONG, 1);
    unsigned char *in = filled(LONG, 1);
    ferry_request *requests[2] = {NULL, NULL};
    ferry_window *window = NULL;
    const int other = 1 - ferry_rank(world);
    MUST(ferry_register(world, in, LONG));
    MUST(ferry_register(world, out, LONG));
    MUST(ferry_window_create(world, 64, &window));
    MUST(ferry_put(window, out, 64, other, 0));
    MUST(ferry_fence(window));

    if (ferry_rank(world) == 1) {
        MUST(ferry_isend(world, out, LONG, FERRY_BYTE, 0, 0, &requests[0]));
        job_signal(READY);
        job_await(STRUCK, 1);
        (void)ferry_put(window, out, 64, 0, 0);
        (void)ferry_irecv(world, in, LONG, FERRY_BYTE, 0, 0, &requests[1]);
        REQUIRE(ferry_waitall(2, requests, NULL) == FERRY_ERR_TIMEOUT);
        REQUIRE(holds_only(in, LONG, 1));
        job_signal(FINISHED);
    } else {
        job_await(READY, 1);
        job_stop(1);
        MUST(ferry_isend(world, out, LONG, FERRY_BYTE, 1, 0, &requests[0]));
        MUST(ferry_irecv(world, in, LONG, FERRY_BYTE, 1, 0, &requests[1]));
        REQUIRE(ferry_waitall(2, requests, NULL) == FERRY_ERR_TIMEOUT);
        memset(in, 9, LONG);
        memset(out, 9, LONG);
        memset(ferry_window_base(window), 9, 64);
        job_signal(STRUCK);
        job_resume(1);
        job_await(FINISHED, 1);
        REQUIRE(holds_only(in, LONG, 9) && holds_only(ferry_window_base(window), 64, 9));
    }
    MUST(ferry_finalize(world));
    _exit(0);
}

static void time_rank_0_alone(void)
{
    if (job_rank() == 0)
        setenv("FERRY_TIMEOUT", "1500ms", 1);
}

static void a_peer_that_resumes_touches_no_buffer(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 2, .before_init = time_rank_0_alone, .body = outlast_a_stopped_peer});
}

/* ---- Caught in a copy, with no timeout ------------------------------------------------------ */

/* Rank 1 copies from or to rank 0, which aborts. Rank 2 has nothing to do with either. */
static enum { RECEIVE, PUT, GET, COPIES } copy;
/* Where rank 1 is by then: the first three are in the middle of the copy. */
static enum { SLOWED, STOPPED, STOPPED_AND_KILLED, COMPUTING, MOMENTS } moment;
enum { RETURNED = FINISHED + 1 };

static unsigned char *own;
static bool is_copying, is_held_up;
static int reads;

static void hold_up(void)
{
    is_held_up = true;
    job_signal(READY);
    if (moment == SLOWED)
        pause_for(0.03);
    else
        (void)raise(SIGSTOP);
    REQUIRE(!job_has_happened(RETURNED));
}

/* Handles the fault at the middle of rank 1's own buffer. */
static void hold_up_access(int number)
{
    (void)number;
    hold_up();
    mprotect(own, LONG, PROT_READ | PROT_WRITE);
}

/* Stands in for libc's, also in UCX. */
__attribute__((visibility("default"))) ssize_t
process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                 const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    if (is_copying && moment != COMPUTING && !is_held_up)
        hold_up();
    const ssize_t bytes = syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);
    reads += is_copying && bytes > 0;
    REQUIRE(bytes <= 0 || !job_has_happened(RETURNED));
    return bytes;
}

static void copy_from_or_to_rank_0(ferry_comm *world, ferry_window *window)
{
    ferry_request *request = NULL;
    if (moment == STOPPED_AND_KILLED && fork_behind_libc() == 0) {
        alarm(20);
        job_await(RETURNED, 1);
        _exit(0);
    }
    is_copying = true;
    if (copy == RECEIVE) {
        MUST(ferry_irecv(world, own, LONG, FERRY_BYTE, 0, 0, &request));
        while (reads == 0)
            REQUIRE(ferry_test(&request, NULL) != FERRY_OK);
    } else if (moment != COMPUTING) {
        REQUIRE(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = hold_up_access}, NULL) == 0);
        REQUIRE(mprotect(own + LONG / 2, LONG / 2, PROT_NONE) == 0);
    }
    if (moment == COMPUTING) {
        job_signal(READY);
        job_await(RETURNED, 1);
    }
    if (copy == PUT)
        (void)ferry_put(window, own, LONG, 0, 0);
    if (copy == GET)
        (void)ferry_get(window, own, LONG, 0, 0);
    REQUIRE(ferry_fence(window) == FERRY_ERR_ABORTED);
    job_await(RETURNED, 1);
    REQUIRE(!memchr(own, 9, LONG));
    job_signal(FINISHED);
}

static void abort_and_reuse(ferry_comm *world, ferry_window *window)
{
    ferry_request *request = NULL;
    if (copy == RECEIVE)
        MUST(ferry_isend(world, own, LONG, FERRY_BYTE, 1, 0, &request));
    job_await(READY, 1);
    MUST(ferry_abort(world, NULL));
    REQUIRE((request ? ferry_wait(&request, NULL) : ferry_fence(window)) == FERRY_ERR_ABORTED);
    memset(own, 9, LONG);
    memset(ferry_window_base(window), 9, LONG);
    REQUIRE(job_await(READY, 1) < 1.2 + notice_seconds);
    job_signal(RETURNED);
    if (moment != STOPPED_AND_KILLED)
        job_await(FINISHED, 1);
    REQUIRE(holds_only(ferry_window_base(window), LONG, 9));
}

static bool has_logged(const char *words)
{
    char log[1 << 14] = "";
    return pread(STDERR_FILENO, log, sizeof log - 1, 0) > 0 && strstr(log, words);
}

static void look_on(ferry_comm *world)
{
    expect_failure(world, wait_for_anyone(world), FERRY_ERR_ABORTED, 0);
    if (moment != STOPPED && moment != STOPPED_AND_KILLED)
        return;
    job_await_stop(1);
    do
        pause_for(0.05);
    while (moment == STOPPED && copy == PUT && !has_logged("rank 1 may be copying this rank's"));
    REQUIRE(!job_has_happened(RETURNED));
    (moment == STOPPED ? job_resume : job_kill)(1);
}

static void abort_during_a_copy(ferry_comm *world)
{
    ferry_window *window = NULL;
    own = mmap(NULL, LONG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(own != MAP_FAILED);
    MUST(ferry_window_create(world, LONG, &window));
    MUST(ferry_bcast(world, own, LONG / 16, FERRY_BYTE, 0)); /* UCX has nothing left to set up */
    MUST(ferry_fence(window));
    job_signal(STRUCK);
    job_await(STRUCK, 3);
    if (ferry_rank(world) == 0)
        abort_and_reuse(world, window);
    else if (ferry_rank(world) == 1)
        copy_from_or_to_rank_0(world, window);
    else
        look_on(world);
}

static void a_failed_call_waits_for_a_copy_and_for_nothing_else(void **state)
{
    (void)state;
    const char *transports = getenv("UCX_TLS");
    if (transports && strstr(transports, "tcp"))
        skip(); /* no peer copies by itself */
    for (copy = RECEIVE; copy < COPIES; copy++)
        for (moment = SLOWED; moment < MOMENTS; moment++)
            job_run(&(job){.ranks = 3,
                           .settings = "ucx.transports = sm,self",
                           .body = abort_during_a_copy,
                           .killed = moment == STOPPED_AND_KILLED ? 1U << 1 : 0});
}

static int refusing_rank = -1;

/* Stands in for libc's, also in the plugin. */
__attribute__((visibility("default"))) int prctl(int option, ...)
{
    va_list list;
    va_start(list, option);
    const long first = va_arg(list, long);
    const long second = option == PR_SET_SECCOMP ? va_arg(list, long) : 0;
    va_end(list);
    if (option == PR_SET_SECCOMP && job_rank() == refusing_rank)
        return -1;
    return (int)syscall(SYS_prctl, option, first, second, 0L, 0L);
}

static void refuse_threads(void)
{
    pthread_attr_t vast;
    REQUIRE(pthread_attr_init(&vast) == 0 && pthread_attr_setstacksize(&vast, SIZE_MAX / 4) == 0);
    REQUIRE(pthread_setattr_default_np(&vast) == 0);
}

/* Rank 1 has reads of a buffer queued when rank 0 takes that back. */
static void fail_with_reads_queued(ferry_comm *world)
{
    ferry_request *request = NULL;
    own = mmap(NULL, LONG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(ferry_bcast(world, own, LONG / 16, FERRY_BYTE, 0));
    if (ferry_rank(world) == 0) {
        MUST(ferry_isend(world, own, LONG, FERRY_BYTE, 1, 0, &request));
        job_await(READY, 1);
        MUST(ferry_abort(world, NULL));
        REQUIRE(ferry_wait(&request, NULL) == FERRY_ERR_ABORTED);
        job_signal(STRUCK);
        job_await(FINISHED, 1);
        return;
    }
    const int privileges = prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L);
    const int filters = prctl(PR_GET_SECCOMP, 0L, 0L, 0L, 0L);
    is_copying = true;
    MUST(ferry_irecv(world, own, LONG, FERRY_BYTE, 0, 0, &request));
    while (reads == 0)
        REQUIRE(ferry_test(&request, NULL) == FERRY_AGAIN);
    job_signal(READY);
    const int reads_before = reads;
    refuse_threads();
    job_await(STRUCK, 1);
    REQUIRE(ferry_wait(&request, NULL) == FERRY_ERR_ABORTED && reads == reads_before);
    REQUIRE(prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == privileges);
    REQUIRE(prctl(PR_GET_SECCOMP, 0L, 0L, 0L, 0L) == filters);
    job_signal(FINISHED);
}

static void queued_reads_are_never_made_even_with_no_thread_to_spare(void **state)
{
    (void)state;
    moment = COMPUTING;
    job_run(
        &(job){.ranks = 2, .settings = "ucx.transports = sm,self", .body = fail_with_reads_queued});
}

static void broadcast_without_reads(ferry_comm *world)
{
    job_meet(world); /* UCX 1.22 tries a read as it connects */
    is_copying = true;
    for (int root = 0; root < 2; root++) {
        unsigned char *buffer = filled(LONG, ferry_rank(world));
        MUST(ferry_bcast(world, buffer, LONG, FERRY_BYTE, root));
        REQUIRE(holds_only(buffer, LONG, root) && reads == 0);
        free(buffer);
    }
}

static void no_rank_reads_a_peer_if_one_is_refused_the_filter(void **state)
{
    (void)state;
    moment = COMPUTING;
    refusing_rank = 1;
    const char *said = job_run(&(job){.ranks = 2,
                                      .settings = "ucx.transports = sm,self\nlog = info",
                                      .body = broadcast_without_reads});
    refusing_rank = -1;
    assert_non_null(strstr(said, "copied twice"));
}

static void keep_windows_private(void)
{
    setenv("UCX_ALLOC_PRIO", "mmap", 1);
}

static void a_window_that_peers_cannot_map_is_safe_too(void **state)
{
    (void)state;
    copy = PUT;
    moment = COMPUTING;
    job_run(&(job){.ranks = 3,
                   .settings = "ucx.transports = sm,self",
                   .before_init = keep_windows_private,
                   .body = abort_during_a_copy});
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unreaped_rank_is_named_even_if_a_child_outlives_it),
        cmocka_unit_test(news_passes_busy_and_stopped_ranks),
        cmocka_unit_test(a_rank_killed_in_mid_transfer_is_named),
        cmocka_unit_test(an_abort_outruns_the_death_that_follows_it),
        cmocka_unit_test(a_peer_that_resumes_touches_no_buffer),
        cmocka_unit_test(a_failed_call_waits_for_a_copy_and_for_nothing_else),
        cmocka_unit_test(queued_reads_are_never_made_even_with_no_thread_to_spare),
        cmocka_unit_test(no_rank_reads_a_peer_if_one_is_refused_the_filter),
        cmocka_unit_test(a_window_that_peers_cannot_map_is_safe_too),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
