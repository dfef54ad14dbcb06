/* Copies between processes. The test stands between the plugin and the kernel, to count the calls
 * and to let things happen to a rank in the middle of one. */
#include "guest/ranks.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { BYTES = 4 << 20, MIDDLING = 100000, PATTERN = 0x5a };

static unsigned char in[BYTES], out[BYTES];
static int reads, writes;
static void (*before_read)(void), (*before_write)(void);
static bool denied;

static ssize_t kernel_copy(long call, pid_t pid, const struct iovec *local,
                           const struct iovec *remote)
{
    errno = EPERM;
    return denied ? -1 : syscall(call, pid, local, 1UL, remote, 1UL, 0UL);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
FERRY_API ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long locals,
                                   const struct iovec *remote, unsigned long remotes,
                                   unsigned long flags)
{
    CHECK(locals == 1 && remotes == 1 && flags == 0);
    reads++;
    if (before_read)
        before_read();
    return kernel_copy(SYS_process_vm_readv, pid, local, remote);
}

FERRY_API ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long locals,
                                    const struct iovec *remote, unsigned long remotes,
                                    unsigned long flags)
{
    CHECK(locals == 1 && remotes == 1 && flags == 0);
    writes++;
    if (before_write)
        before_write();
    return kernel_copy(SYS_process_vm_writev, pid, local, remote);
}

/* UCX 1.13 takes this call over, and loses its fifth argument. */
FERRY_API void *mremap(void *address, size_t old_bytes, size_t new_bytes, int flags, ...)
{
    (void)address, (void)old_bytes, (void)new_bytes;
    CHECK(!(flags & MREMAP_FIXED));
    return MAP_FAILED;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static bool is_all(const unsigned char *bytes, size_t length, int value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, length - 1) == 0;
}

static ferry_comm *join(const char *settings)
{
    prctl(PR_SET_PTRACER, getppid()); /* where Yama is on, it would keep siblings apart */
    ferry_comm *const world = ranks_join(settings);
    reads = writes = 0;
    memset(in, ferry_rank(world) + 1, BYTES);
    return world;
}

static void the_receiver_finishes_alone(int rank)
{
    ferry_comm *const world = join(NULL);
    for (int i = 0; i < 6; i++) { /* more than it takes for staging to be tried */
        ferry_request *send = NULL;
        if (rank == 0)
            CHECK_OK(ferry_isend(world, in, BYTES, FERRY_BYTE, 1, 0, &send));
        else
            CHECK_OK(ferry_recv(world, out, BYTES, FERRY_BYTE, 0, 0, NULL));
        ranks_meet();
        CHECK_OK(ferry_wait(&send, NULL));
    }
    CHECK(writes == 0 && (rank == 0 || is_all(out, BYTES, 1)));
    CHECK_OK(ferry_finalize(world));
}

/* Makes three kinds of long call, and returns whether the kernel copied for any. */
static bool uses_the_kernel(ferry_comm *world, int rank)
{
    reads = writes = 0;
    memset(out, 0, BYTES);
    CHECK_OK(rank == 0 ? ferry_send(world, in, BYTES, FERRY_BYTE, 1, 0)
                       : ferry_recv(world, out, BYTES, FERRY_BYTE, 0, 0, NULL));
    CHECK(is_all(out, BYTES, rank));
    CHECK_OK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM));
    CHECK(is_all(out, BYTES, 3));
    CHECK_OK(ferry_allgather(world, in, out, BYTES / 2, FERRY_BYTE));
    CHECK(is_all(out, BYTES / 2, 1) && is_all(out + BYTES / 2, BYTES / 2, 2));
    return reads + writes > 0;
}

static void auto_tries_each_route_and_on_never_stages(int rank)
{
    ferry_comm *const paced = join(NULL);
    ferry_comm *const direct = join("inmem.single_copy = on");
    for (int i = 0; i < 6; i++) {
        CHECK(uses_the_kernel(paced, rank) == (i < 2));
        CHECK(uses_the_kernel(direct, rank));
    }
    CHECK_OK(ferry_finalize(direct));
    CHECK_OK(ferry_finalize(paced));
}

static bool explains(ferry_comm *world, ferry_collective collective, const char *algorithm)
{
    ferry_choice choice;
    CHECK_OK(ferry_explain(world, collective, MIDDLING, FERRY_BYTE, FERRY_SUM, &choice));
    return strcmp(choice.algorithm, algorithm) == 0;
}

/* Only one rank may run on all the cores. */
static void shared_cores_stage_more_and_all_ranks_agree(int rank)
{
    for (int cores = 2; cores <= 3; cores++) {
        CHECK(setenv("PRETENDED_CORES", rank != 1 ? "1" : cores == 2 ? "2" : "3", 1) == 0);
        ferry_comm *const world = join(NULL);
        CHECK(explains(world, FERRY_ALLGATHER, cores == 2 ? "staged" : "direct or staged"));
        CHECK(explains(world, FERRY_ALLGATHERV, "direct or staged"));
        memset(out, 0, BYTES);
        CHECK_OK(ferry_allgather(world, in, out, MIDDLING, FERRY_BYTE));
        CHECK((reads > 0) == (cores == 3) && is_all(out + 2 * MIDDLING, MIDDLING, 3));
        CHECK_OK(ferry_finalize(world));
    }
}

static void meet_once(void)
{
    before_read = before_write = NULL;
    ranks_meet();
}

/* Neither side's first chunk can go on until the other side has one too. */
static void a_waiting_sender_copies_too(int rank)
{
    ferry_comm *const world = join("inmem.single_copy = on");
    before_read = before_write = meet_once;
    if (rank == 0)
        CHECK_OK(ferry_send(world, in, BYTES, FERRY_BYTE, 1, 0));
    else
        CHECK_OK(ferry_recv(world, out, BYTES, FERRY_BYTE, 0, 0, NULL));
    CHECK(rank == 0 ? writes > 0 : reads > 0 && is_all(out, BYTES, 1));
    CHECK_OK(ferry_finalize(world));
}

static void window_memory_needs_no_kernel(int rank)
{
    ferry_comm *const world = join(NULL);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, 2 * BYTES, &window));
    unsigned char *const base = ferry_window_base(window);
    memcpy(base, in, BYTES);
    CHECK_OK(ferry_allreduce(world, base, base + BYTES, BYTES, FERRY_UINT8, FERRY_SUM));
    CHECK(is_all(base + BYTES, BYTES, 3));
    CHECK_OK(ferry_bcast(world, base, BYTES, FERRY_BYTE, 1));
    CHECK(is_all(base, BYTES, 2));
    CHECK_OK(rank == 0 ? ferry_send(world, base + BYTES, BYTES, FERRY_BYTE, 1, 0)
                       : ferry_recv(world, base, BYTES, FERRY_BYTE, 0, 0, NULL));
    CHECK(is_all(base, BYTES, 2 + rank) && reads == 0 && writes == 0);
    CHECK_OK(ferry_finalize(world));
}

static void stop(void)
{
    before_write = NULL;
    raise(SIGSTOP);
}

static void a_stopped_peer_writes_nothing_when_it_resumes(int rank)
{
    ferry_comm *const world = join("inmem.single_copy = on\ntimeout = 1s");
    int pid = getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    before_write = rank == 1 ? stop : NULL;
    CHECK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM) == FERRY_ERR_TIMEOUT);
    CHECK(error_says("for rank 1"));
    memset(out, PATTERN, BYTES);
    CHECK(rank == 1 || kill(pid, SIGCONT) == 0);
    ranks_meet();
    CHECK(is_all(out, BYTES, PATTERN) && (rank == 0 || writes == 1));
    CHECK_OK(ferry_finalize(world));
}

static int own_rank;
static pthread_t main_thread;

static void *go_on_without_main(void *unused)
{
    (void)unused;
    CHECK(pthread_join(main_thread, NULL) == 0);
    a_stopped_peer_writes_nothing_when_it_resumes(own_rank);
    exit(0);
}

/* The kernel finds no memory behind the pid of such a process, and never shows it as stopped. */
static void processes_whose_main_threads_have_exited_do_the_same(int rank)
{
    pthread_t heir;
    own_rank = rank;
    main_thread = pthread_self();
    CHECK(pthread_create(&heir, NULL, go_on_without_main, NULL) == 0);
    pthread_exit(NULL);
}

static void stop_in_sum(const void *left, void *right, size_t count, ferry_type type, void *stops)
{
    (void)type;
    if (*(bool *)stops)
        raise(SIGSTOP);
    *(bool *)stops = false;
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)right)[i] += ((const unsigned char *)left)[i];
}

/* Rank 0 has done its part, so rank 1 ends well, with inputs that it reads after the failure. */
static void a_peer_that_stops_while_it_combines_holds_nobody(int rank)
{
    enum { SHARE = 1 << 16 }; /* one chunk */
    ferry_comm *const world = join(rank == 0 ? "timeout = 1s" : NULL);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, 3 * SHARE, &window));
    unsigned char *const base = ferry_window_base(window);
    memcpy(base, in, 2 * SHARE);
    int pid = getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    bool stops = rank == 1;
    ferry_op op;
    CHECK_OK(ferry_op_create("stop in sum", stop_in_sum, &stops, &op));
    const ferry_status status =
        ferry_reduce_scatter(world, base, base + 2 * SHARE, SHARE, FERRY_UINT8, op);
    CHECK(rank == 1 ? is_all(base + 2 * SHARE, SHARE, 3) : status == FERRY_ERR_TIMEOUT);
    memset(base, PATTERN, 3 * SHARE);
    CHECK(rank == 1 || kill(pid, SIGCONT) == 0);
    ranks_meet();
    CHECK(is_all(base, 3 * SHARE, PATTERN));
    CHECK_OK(ferry_finalize(world));
}

static void long_puts_and_gets_arrive_whole(int rank)
{
    enum { LENGTH = BYTES - MIDDLING };
    ferry_comm *const world = join("inmem.cached_limit = 1M");
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, BYTES, &window));
    unsigned char *const base = ferry_window_base(window);
    for (size_t i = 0; i < BYTES; i++)
        in[i] = (unsigned char)(i % 251);
    CHECK_OK(ferry_put(window, in, LENGTH, 1 - rank, 1));
    CHECK_OK(ferry_fence(window));
    CHECK(base[0] == 0 && memcmp(base + 1, in, LENGTH) == 0 && base[LENGTH + 1] == 0);
    CHECK_OK(ferry_get(window, out, LENGTH, 1 - rank, 1));
    CHECK_OK(ferry_fence(window));
    CHECK(memcmp(out, in, LENGTH) == 0 && out[LENGTH] == 0);
    CHECK_OK(ferry_finalize(world));
}

static void no_put_lands_after_a_failure(int rank)
{
    ferry_comm *const world = join(NULL);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, 8, &window));
    CHECK_OK(ferry_get(window, out, 8, 0, 0)); /* a window's first access looks for news */
    CHECK_OK(ferry_fence(window));
    ranks_meet();
    CHECK(rank == 1 || ferry_abort(world, NULL) == FERRY_OK);
    ranks_meet();
    (void)ferry_put(window, in, 8, 0, 0); /* rank 1 has yet to learn of the failure */
    CHECK(ferry_fence(window) == FERRY_ERR_ABORTED);
    ranks_meet();
    CHECK(is_all(ferry_window_base(window), 8, 0));
    CHECK_OK(ferry_finalize(world));
}

/* Rank 0 has done its part of the barrier, so rank 1 has no need to wait. */
static void no_collective_starts_after_a_failure(int rank)
{
    ferry_comm *const world = join(NULL);
    ferry_request *request = NULL;
    ranks_meet();
    if (rank == 0) {
        CHECK_OK(ferry_ibarrier(world, &request));
        CHECK_OK(ferry_abort(world, NULL));
    }
    ranks_meet();
    if (rank == 1) {
        (void)ferry_ibarrier(world, &request);
        CHECK(!request || ferry_wait(&request, NULL) == FERRY_ERR_ABORTED);
    }
    CHECK_OK(ferry_finalize(world));
}

static void vanish(void)
{
    _exit(0);
}

static unsigned char *trap;

static void stop_and_disarm(int signal)
{
    (void)signal;
    ranks_meet();
    raise(SIGSTOP);
    mprotect(trap, (size_t)getpagesize(), PROT_READ);
}

/* This rank will stop when it touches the page of that byte. */
static void set_trap(unsigned char *byte)
{
    trap = byte - (uintptr_t)byte % (uintptr_t)getpagesize();
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stop_and_disarm}, NULL) == 0);
    CHECK(mprotect(trap, (size_t)getpagesize(), PROT_NONE) == 0);
}

static void resume_to_its_end(pid_t pid)
{
    const int ended = (int)syscall(SYS_pidfd_open, pid, 0);
    CHECK(ended >= 0);
    do
        kill(pid, SIGCONT);
    while (poll(&(struct pollfd){.fd = ended, .events = POLLIN}, 1, 10) == 0);
}

static long private_bytes(void)
{
    FILE *const memory = fopen("/proc/self/smaps_rollup", "re");
    CHECK(memory != NULL);
    char line[256];
    do
        CHECK(fgets(line, sizeof line, memory) != NULL);
    while (strncmp(line, "Anonymous:", 10) != 0);
    fclose(memory);
    return strtol(line + 10, NULL, 10) << 10;
}

/* Rank 1 stops half-way through reading what it puts at rank 0, and rank 2 then dies. */
static void a_peer_that_is_stopped_in_a_put_delays_no_error(int rank)
{
    enum { OFFSET = 3 * BYTES + 100, WINDOW = OFFSET + BYTES };
    ferry_comm *const world = join(NULL);
    ferry_window *older = NULL, *window = NULL;
    CHECK_OK(ferry_window_create(world, 8, &older));
    CHECK_OK(ferry_window_create(world, WINDOW, &window));
    unsigned char *const base = ferry_window_base(window);
    memset(base, PATTERN, OFFSET);
    int pid = getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    if (rank == 1) {
        set_trap(in + BYTES / 2 + MIDDLING);
        CHECK_OK(ferry_put(window, in, BYTES, 0, OFFSET));
        CHECK(ferry_fence(window) == FERRY_ERR_PEER_LOST);
        CHECK_OK(ferry_finalize(world));
        return;
    }
    const long before = private_bytes();
    ranks_meet();
    if (rank == 2)
        vanish();
    CHECK(ferry_recv(world, NULL, 0, FERRY_BYTE, 2, 0, NULL) == FERRY_ERR_PEER_LOST);
    CHECK(private_bytes() - before < BYTES / 2); /* a chunk, however long the put */
    memcpy(out, base + OFFSET, BYTES);
    CHECK(!is_all(out, BYTES, 2) && !is_all(out, BYTES, 0));
    resume_to_its_end(pid);
    CHECK(is_all(base, OFFSET, PATTERN) && memcmp(out, base + OFFSET, BYTES) == 0);
    CHECK_OK(ferry_finalize(world));
}

static atomic_bool counting = true;

/* Adds 1 to a word in each page, round after round. Returns NULL if none was ever lost. */
static void *count_in_pages(void *base)
{
    volatile uint32_t *const words = base;
    for (uint32_t round = 0; counting; round++)
        for (size_t i = 0; i < BYTES / sizeof *words; i += 1024)
            if (words[i]++ != round)
                return base;
    return NULL;
}

static void a_withdrawn_window_loses_no_write_of_another_thread(int rank)
{
    ferry_comm *const world = join(NULL);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, BYTES, &window));
    int pid = getpid();
    CHECK_OK(ferry_bcast(world, &pid, 1, FERRY_INT32, 1));
    if (rank == 1) {
        set_trap(in + MIDDLING);
        (void)ferry_put(window, in + MIDDLING, 4, 0, 4); /* beside the first of those words */
        return;
    }
    pthread_t counter;
    void *lost = NULL;
    CHECK(pthread_create(&counter, NULL, count_in_pages, ferry_window_base(window)) == 0);
    ranks_meet();
    CHECK_OK(ferry_abort(world, NULL));
    resume_to_its_end(pid);
    counting = false;
    CHECK(pthread_join(counter, &lost) == 0 && !lost);
    CHECK(((const uint32_t *)ferry_window_base(window))[1] == 0);
    CHECK_OK(ferry_finalize(world));
}

/* Rank 1 is still leaving ferry_window_free() when it is offered memory at the window's address. */
static void a_freed_windows_address_is_ordinary_memory(int rank)
{
    enum { SENT = 1 << 16 };
    ferry_comm *const world = join(NULL);
    cpu_set_t one;
    CPU_ZERO(&one);
    int core = sched_getcpu();
    CHECK_OK(ferry_bcast(world, &core, 1, FERRY_INT32, 0));
    CPU_SET(core, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    for (int round = 1; round <= 30; round++) {
        ferry_window *window = NULL;
        ferry_request *receive = NULL;
        CHECK_OK(ferry_window_create(world, SENT, &window));
        void *const base = ferry_window_base(window);
        if (rank == 1)
            CHECK_OK(ferry_irecv(world, out, SENT, FERRY_BYTE, 0, 0, &receive));
        else if (round % 2 == 0)
            usleep(100);
        CHECK_OK(ferry_window_free(window));
        if (rank == 0) {
            CHECK(mmap(base, SENT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
                  base);
            memset(base, round, SENT);
            CHECK_OK(ferry_send(world, base, SENT, FERRY_BYTE, 1, 0));
            CHECK(munmap(base, SENT) == 0);
        }
        CHECK_OK(ferry_wait(&receive, NULL));
        CHECK(rank == 0 || is_all(out, SENT, round));
    }
    CHECK_OK(ferry_finalize(world));
}

static void a_death_in_mid_copy_is_a_lost_peer(int rank)
{
    ferry_comm *const world = join("inmem.single_copy = on");
    before_write = rank == 1 ? vanish : NULL;
    int lost = -1;
    CHECK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM) == FERRY_ERR_PEER_LOST);
    CHECK(ferry_comm_status(world, &lost) == FERRY_ERR_PEER_LOST && lost == 1);
    CHECK_OK(ferry_finalize(world));
}

static void a_later_denial_names_the_cure(int rank)
{
    ferry_comm *const world = join("inmem.single_copy = on");
    denied = rank == 1;
    CHECK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM) == FERRY_ERR_TRANSPORT);
    CHECK(error_says("inmem.single_copy = off"));
    CHECK_OK(ferry_finalize(world));
}

static void one_ranks_denial_makes_all_stage(int rank)
{
    denied = rank == 1;
    const ferry_options insisting = ranks_options("inmem.single_copy = on");
    ferry_comm *world = NULL;
    CHECK(ferry_init(&insisting, &world) == FERRY_ERR_CONFIG && error_says("process_vm_readv"));

    world = join(NULL);
    CHECK_OK(ferry_allreduce(world, in, out, BYTES, FERRY_UINT8, FERRY_SUM));
    CHECK(is_all(out, BYTES, 3) && reads == 0 && writes == 0);
    CHECK_OK(ferry_finalize(world));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_RANKS(2, the_receiver_finishes_alone),
        IN_RANKS(2, auto_tries_each_route_and_on_never_stages),
        IN_RANKS(3, shared_cores_stage_more_and_all_ranks_agree),
        IN_RANKS(2, a_waiting_sender_copies_too),
        IN_RANKS(2, window_memory_needs_no_kernel),
        IN_RANKS(2, a_stopped_peer_writes_nothing_when_it_resumes),
        IN_RANKS(2, processes_whose_main_threads_have_exited_do_the_same),
        IN_RANKS(2, a_peer_that_stops_while_it_combines_holds_nobody),
        IN_RANKS(2, no_put_lands_after_a_failure),
        IN_RANKS(2, no_collective_starts_after_a_failure),
        IN_RANKS(3, a_peer_that_is_stopped_in_a_put_delays_no_error),
        IN_RANKS(2, a_withdrawn_window_loses_no_write_of_another_thread),
        IN_RANKS(2, long_puts_and_gets_arrive_whole),
        IN_RANKS(2, a_freed_windows_address_is_ordinary_memory),
        IN_RANKS(3, a_death_in_mid_copy_is_a_lost_peer),
        IN_RANKS(2, a_later_denial_names_the_cure),
        IN_RANKS(2, one_ranks_denial_makes_all_stage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
