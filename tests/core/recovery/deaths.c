/* A rank dies before each of its sends in a shrink, in turn. The survivors must all go through the
 * same worlds, also where it dies between telling one and another that a world is made. */
#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RANKS = 4 };

static int victim, fatal_send, sends_left, fatal_signal = SIGKILL;
static struct {
    char history[RANKS][64];
    bool outlived_the_shrink;
} * seen;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) ssize_t send(int socket, const void *data, size_t bytes,
                                                    int flags)
{
    if (sends_left > 0 && --sends_left == 0)
        raise(fatal_signal);
    return syscall(SYS_sendto, socket, data, bytes, flags, NULL, 0);
}

static void shrink_until_the_victim_is_out(int rank)
{
    ferry_comm *world = job_join(NULL);
    char *history = seen->history[rank];
    job_meet();
    sends_left = rank == victim ? fatal_send : 0;
    while (ferry_size(world) == RANKS) {
        ferry_comm *next = NULL;
        CHECK_OK(ferry_shrink(world, &next));
        if (rank == victim) {
            seen->outlived_the_shrink = true;
            raise(SIGKILL);
        }
        CHECK_OK(ferry_finalize(world));
        world = next;
        history += sprintf(history, " %d:", ferry_generation(world));
        for (int each = 0; each < ferry_size(world); each++)
            history += sprintf(history, "%d", ferry_old_rank(world, each));
    }
    CHECK_EQUAL(ferry_size(world), RANKS - 1);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

static void sweep(int doomed, const char *without, const char *with)
{
    int too_early = 0, too_late = 0;
    victim = doomed;
    seen = shared_zeros(sizeof *seen);
    for (fatal_send = 1; !seen->outlived_the_shrink; fatal_send++) {
        job_run((job){
            .ranks = RANKS, .program = shrink_until_the_victim_is_out, .killed = 1U << victim});
        const char *const first = seen->history[victim == 0];
        for (int rank = 0; rank < RANKS; rank++)
            if (rank != victim && strcmp(seen->history[rank], first) != 0)
                FAIL_TEST("send %d: '%s' but '%s'", fatal_send, first, seen->history[rank]);
        too_early += strcmp(first, without) == 0;
        too_late += strcmp(first, with) == 0;
    }
    CHECK_EQUAL(too_early + too_late, fatal_send - 1);
    CHECK(too_early > 10 && too_late > 1);
}

static void the_leader_dies(void)
{
    sweep(0, " 1:123", " 1:0123 2:123");
}

static void a_follower_dies(void)
{
    sweep(2, " 1:013", " 1:0123 2:013");
}

/* Two attempts fail with three ranks each: one for a death, and one for the newcomer's settings. */
static void a_death_and_then_an_unfit_newcomer(int rank)
{
    char address[32];
    snprintf(address, sizeof address, "@ferry-test-%d", getppid());
    ferry_options options = {.size = sizeof options, .address = address, .secret = "s"};
    ferry_comm *world = job_join(NULL), *next = NULL;
    job_meet();
    if (rank == 3) {
        CHECK_OK(ferry_abort(world, NULL));
        CHECK_OK(ferry_finalize(world));
        options.settings = "check = on";
        CHECK_ERROR(ferry_init(&options, &next), FERRY_ERR_MISMATCH, "check");
        options.settings = NULL;
        CHECK_OK(ferry_init(&options, &next));
    } else {
        sends_left = rank == 2 ? 10 : 0;
        CHECK_OK(ferry_grow(world, &options, 3, 1000, &next));
        CHECK_OK(ferry_finalize(world));
    }
    CHECK_EQUAL(ferry_generation(next), 1);
    CHECK_EQUAL(ferry_old_rank(next, 2), -1);
    CHECK_OK(ferry_finalize(next));
}

/* Its follower then holds a meeting of its own, which here loses the tie. */
static void the_leader_is_stopped(int rank)
{
    ferry_comm *world = job_join(rank == 1 ? "boot.timeout = 200ms" : NULL), *next = NULL;
    job_meet();
    if (rank == 0) {
        fatal_signal = SIGSTOP;
        sends_left = 2; /* a welcome, and the verdict */
        (void)ferry_shrink(world, &next);
        pause();
    }
    CHECK_ERROR(ferry_shrink(world, &next), FERRY_ERR_PEER_LOST, "are no majority");
    job_kill(0);
    CHECK_OK(ferry_finalize(world));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_leader_dies), TEST(a_follower_dies),
        TEST_PROGRAM(a_death_and_then_an_unfit_newcomer, .ranks = 4, .killed = 1 << 2),
        TEST_PROGRAM(the_leader_is_stopped, .ranks = 2, .killed = 1)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
