/* The kernel starts to refuse copies after start-up, before a call or in its middle. */
#include "kernel.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A share is several chunks of a reduction, and several pieces of an allgather. */
enum { RANKS = 3, SHARE = 70001, ALL = RANKS * SHARE, ROOT = 1, NOBODY = 65534 };

/* So that no share is staged in one round. */
#define LOW_LIMIT "inmem.staged_limit = 8K"

static uint32_t *input = (uint32_t *)in;
static uint32_t calls_made; /* so that no call finds its result there already */

static uint32_t value_of(int rank, size_t at)
{
    return (uint32_t)(at + 1) * (2U * (uint32_t)rank + 3) + calls_made;
}

/* Fills the input, and returns the output, which in place starts at that element of it. */
static uint32_t *prepare(int rank, bool in_place, size_t first)
{
    calls_made++;
    for (size_t i = 0; i < ALL; i++)
        input[i] = value_of(rank, i);
    return in_place ? input + first : (uint32_t *)out;
}

/* ---- Each kind of collective, with its results checked ---- */

static void expect_sums(const uint32_t *result, int inputs, size_t first, size_t count)
{
    for (size_t i = 0; inputs > 0 && i < count; i++) {
        uint32_t sum = 0;
        for (int rank = 0; rank < inputs; rank++)
            sum += value_of(rank, first + i);
        CHECK(result[i] == sum);
    }
}

static void reduce_as(ferry_comm *world, ferry_collective kind, bool in_place)
{
    static const size_t counts[RANKS] = {SHARE, SHARE, SHARE};
    const int rank = ferry_rank(world);
    const bool scatters = kind == FERRY_REDUCE_SCATTER || kind == FERRY_REDUCE_SCATTERV;
    const size_t first = scatters ? (size_t)rank * SHARE : 0;
    uint32_t *const result = prepare(rank, in_place, first);
    int inputs = RANKS;
    if (kind == FERRY_ALLREDUCE) {
        CHECK_OK(ferry_allreduce(world, input, result, ALL, FERRY_UINT32, FERRY_SUM));
    } else if (kind == FERRY_REDUCE) {
        CHECK_OK(ferry_reduce(world, input, result, ALL, FERRY_UINT32, FERRY_SUM, ROOT));
        inputs = rank == ROOT ? RANKS : 0;
    } else if (kind == FERRY_SCAN) {
        CHECK_OK(ferry_scan(world, input, result, ALL, FERRY_UINT32, FERRY_SUM));
        inputs = rank + 1;
    } else if (kind == FERRY_EXSCAN) {
        CHECK_OK(ferry_exscan(world, input, result, ALL, FERRY_UINT32, FERRY_SUM));
        inputs = rank;
    } else if (kind == FERRY_REDUCE_SCATTER) {
        CHECK_OK(ferry_reduce_scatter(world, input, result, SHARE, FERRY_UINT32, FERRY_SUM));
    } else {
        CHECK_OK(ferry_reduce_scatterv(world, input, result, counts, FERRY_UINT32, FERRY_SUM));
    }
    expect_sums(result, inputs, first, scatters ? SHARE : ALL);
}

static void move_as(ferry_comm *world, ferry_collective kind, bool in_place)
{
    static const size_t counts[RANKS] = {SHARE, SHARE, SHARE};
    static const size_t offsets[RANKS] = {0, SHARE, 2 * SHARE};
    const int rank = ferry_rank(world);
    const size_t own = offsets[rank];
    const bool scatters = kind == FERRY_SCATTER || kind == FERRY_SCATTERV;
    const bool transposes = kind == FERRY_ALLTOALL || kind == FERRY_ALLTOALLV;
    const bool gathers = kind == FERRY_GATHER || kind == FERRY_GATHERV;
    /* In place, an alltoall is never direct. */
    uint32_t *const result =
        prepare(rank, kind == FERRY_BCAST || (in_place && !transposes), scatters ? own : 0);
    const ferry_type type = FERRY_UINT32;
    if (kind == FERRY_BCAST)
        CHECK_OK(ferry_bcast(world, result, ALL, type, ROOT));
    else if (kind == FERRY_ALLGATHER)
        CHECK_OK(ferry_allgather(world, input + own, result, SHARE, type));
    else if (kind == FERRY_ALLGATHERV)
        CHECK_OK(ferry_allgatherv(world, input + own, SHARE, result, counts, offsets, type));
    else if (kind == FERRY_GATHER)
        CHECK_OK(ferry_gather(world, input + own, result, SHARE, type, ROOT));
    else if (kind == FERRY_GATHERV)
        CHECK_OK(ferry_gatherv(world, input + own, SHARE, result, counts, offsets, type, ROOT));
    else if (kind == FERRY_SCATTER)
        CHECK_OK(ferry_scatter(world, input, result, SHARE, type, ROOT));
    else if (kind == FERRY_SCATTERV)
        CHECK_OK(ferry_scatterv(world, input, counts, offsets, result, SHARE, type, ROOT));
    else if (kind == FERRY_ALLTOALL)
        CHECK_OK(ferry_alltoall(world, input, result, SHARE, type));
    else
        CHECK_OK(ferry_alltoallv(world, input, counts, offsets, result, counts, offsets, type));

    for (size_t i = 0; i < (scatters ? SHARE : ALL) && (!gathers || rank == ROOT); i++) {
        const int from = scatters || kind == FERRY_BCAST ? ROOT : (int)(i / SHARE);
        CHECK(result[i] == value_of(from, scatters || transposes ? own + i % SHARE : i));
    }
}

static const struct {
    ferry_collective kind;
    void (*run)(ferry_comm *world, ferry_collective kind, bool in_place);
} collectives[] = {
    {FERRY_ALLREDUCE, reduce_as},
    {FERRY_REDUCE, reduce_as},
    {FERRY_SCAN, reduce_as},
    {FERRY_EXSCAN, reduce_as},
    {FERRY_REDUCE_SCATTER, reduce_as},
    {FERRY_REDUCE_SCATTERV, reduce_as},
    {FERRY_BCAST, move_as},
    {FERRY_ALLGATHER, move_as},
    {FERRY_ALLGATHERV, move_as},
    {FERRY_GATHER, move_as},
    {FERRY_GATHERV, move_as},
    {FERRY_SCATTER, move_as},
    {FERRY_SCATTERV, move_as},
    {FERRY_ALLTOALL, move_as},
    {FERRY_ALLTOALLV, move_as},
};

/* ---- Refusals at a chosen copy ---- */

static int copies_allowed;

static void count_down(void)
{
    denied |= copies_allowed-- == 0;
}

/* With -1 the kernel never refuses. */
static ferry_comm *join_allowing(int copies)
{
    denied = false;
    before_read = before_write = NULL;
    ferry_comm *const world = join(LOW_LIMIT);
    copies_allowed = copies;
    before_read = before_write = count_down;
    return world;
}

/* Returns whether any rank was refused. `victims` has a bit for each rank. */
static bool try_collective(size_t which, unsigned victims, int copies, bool in_place, int windowed)
{
    const int rank = job_rank();
    ferry_comm *const world = join_allowing(victims >> rank & 1 ? copies + (rank == 2) : -1);
    ferry_window *window = NULL;
    CHECK_OK(ferry_window_create(world, ALL * sizeof *input, &window));
    input = rank == windowed ? ferry_window_base(window) : in;
    collectives[which].run(world, collectives[which].kind, in_place);
    int32_t refused = denials;
    CHECK_OK(ferry_allreduce(world, &refused, &refused, 1, FERRY_INT32, FERRY_MAX));
    CHECK(refused <= 1);
    reads = writes = 0;
    if (refused) /* no rank asks the kernel again */
        reduce_as(world, FERRY_ALLREDUCE, in_place);
    CHECK(reads + writes == 0);
    CHECK_OK(ferry_finalize(world));
    return refused;
}

/* The first call of a world is direct. Its first copy is refused, then its second, and so on. */
static void refuse_each_copy(unsigned victims, bool in_place, int windowed)
{
    for (size_t which = 0; which < LENGTH(collectives); which++) {
        int copies = 0;
        while (try_collective(which, victims, copies, in_place, windowed))
            copies++;
        CHECK(copies > 0 || victims != 7);
    }
}

static void every_rank_is_refused_in_each_collective(int rank)
{
    (void)rank;
    refuse_each_copy(7, false, -1);
    refuse_each_copy(7, true, -1);
}

static void one_rank_is_refused_in_each_collective(int rank)
{
    (void)rank;
    refuse_each_copy(1U << ROOT, true, -1);
}

/* Rank 0 reads and writes rank 2's buffer by pointer, and is refused only rank 1's. */
static void a_rank_is_refused_some_peers_only(int rank)
{
    (void)rank;
    refuse_each_copy(1, true, 2);
}

/* ---- Messages ---- */

static void pass_message(ferry_comm *world, bool blocking)
{
    const int rank = ferry_rank(world);
    ferry_request *send = NULL;
    calls_made++;
    for (size_t i = 0; i < BYTES / sizeof *input; i++)
        input[i] = value_of(rank, i);
    if (rank == 1)
        CHECK_OK(ferry_recv(world, out, BYTES, FERRY_BYTE, 0, 0, NULL));
    else if (rank == 0)
        CHECK_OK(blocking ? ferry_send(world, in, BYTES, FERRY_BYTE, 1, 0)
                          : ferry_isend(world, in, BYTES, FERRY_BYTE, 1, 0, &send));
    CHECK_OK(ferry_wait(&send, NULL));
    expect_sums((const uint32_t *)out, rank == 1, 0, BYTES / sizeof *input);
}

/* Each side has a chunk before the other goes on. */
static void meet_and_count_down(void)
{
    if (reads + writes == 1)
        job_meet();
    count_down();
}

static void either_side_of_a_message_is_refused(int rank)
{
    for (unsigned victims = 1; victims <= 3; victims++) {
        for (int trial = 0; trial < 6; trial++) {
            const bool is_victim = victims >> rank & 1;
            ferry_comm *const world = join_allowing(is_victim ? trial / 2 : -1);
            before_read = before_write = meet_and_count_down;
            for (int message = 0; message < 3; message++)
                pass_message(world, trial % 2);
            /* Which side makes the later copies is a race. */
            CHECK(denials <= is_victim && (trial >= 2 || denials == is_victim));
            CHECK_OK(ferry_finalize(world));
        }
    }
}

/* ---- The kernel's own refusals ---- */

static void go_on_after(void (*change)(int rank), bool message_first)
{
    ferry_comm *const world = join(LOW_LIMIT);
    change(job_rank());
    job_meet();
    if (message_first)
        pass_message(world, false);
    for (size_t which = 0; which < LENGTH(collectives); which++)
        collectives[which].run(world, collectives[which].kind, true);
    pass_message(world, true);
    ferry_choice choice;
    CHECK_OK(ferry_explain(world, FERRY_BCAST, ALL, FERRY_UINT32, 0, &choice));
    /* Rank 1 has been refused. Its peers may only have followed it. */
    CHECK(job_rank() != 1 || strcmp(choice.algorithm, "staged") == 0);
    CHECK_OK(ferry_finalize(world));
}

static void filter_copies(int rank)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                 rank == 1 ? SYS_process_vm_readv : SYS_process_vm_writev, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                  &(struct sock_fprog){LENGTH(rules), rules}) == 0);
}

static void the_program_installs_a_seccomp_filter(int rank)
{
    (void)rank;
    go_on_after(filter_copies, true);
}

/* Root may copy whatever it likes, until it becomes another user. */
static void shut_out_peers(int rank)
{
    (void)rank;
    CHECK(geteuid() != 0 || setuid(NOBODY) == 0);
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
}

static void the_program_drops_its_privileges(int rank)
{
    (void)rank;
    go_on_after(shut_out_peers, false);
    _exit(0); /* a leak checker could not look into this process now */
}

int main(int argc, char **argv)
{
    CHECK(setenv("PRETENDED_CORES", "64", 1) == 0);
    const test_case tests[] = {
        TEST_PROGRAM(every_rank_is_refused_in_each_collective, .ranks = RANKS),
        TEST_PROGRAM(one_rank_is_refused_in_each_collective, .ranks = RANKS),
        TEST_PROGRAM(a_rank_is_refused_some_peers_only, .ranks = RANKS),
        TEST_PROGRAM(either_side_of_a_message_is_refused, .ranks = 2),
        TEST_PROGRAM(the_program_installs_a_seccomp_filter, .ranks = RANKS),
        TEST_PROGRAM(the_program_drops_its_privileges, .ranks = RANKS),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
