/* Newcomers join the next world, with the secret and while they are asked for. The first two ranks
 * of each job make the old world. */
#include "recovery/meeting.h"
#include "runtime/comm.h"
#include "survivors.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GROWN };

static char door[64];
static struct sockaddr_in port = {.sin_family = AF_INET};

static ferry_options options_with(const char *secret, const char *settings)
{
    return (ferry_options){
        .size = sizeof(ferry_options), .address = door, .secret = secret, .settings = settings};
}

/* Returns NULL on the later ranks. */
static ferry_comm *old_world(int rank)
{
    ferry_comm *const all = job_join(NULL);
    job_meet();
    if (rank >= 2) {
        CHECK_OK(ferry_abort(all, NULL));
        CHECK_OK(ferry_finalize(all));
        return NULL;
    }
    return shrink_to(all, "01");
}

static ferry_comm *grow_to(ferry_comm *world, int ranks, double seconds, const char *old_ranks)
{
    const ferry_options options = options_with("open sesame", NULL);
    ferry_comm *next = NULL;
    CHECK_OK(world ? ferry_grow(world, &options, ranks, seconds, &next)
                   : ferry_init(&options, &next));
    if (world)
        CHECK_OK(ferry_finalize(world));
    CHECK_EQUAL(ferry_generation(next), 2);
    check_members(next, old_ranks);
    return next;
}

static bool is_port_open(void)
{
    const int caller = socket(AF_INET, SOCK_STREAM, 0);
    const bool is_open = connect(caller, (const void *)&port, sizeof port) == 0;
    close(caller);
    return is_open;
}

static void a_sound_world_grows(int rank)
{
    ferry_comm *world = old_world(rank);
    CHECK(!is_port_open());
    job_meet();
    world = grow_to(world, 4, 1000, "01++");
    CHECK(!is_port_open());
    job_meet();
    if (rank < 2)
        raise(SIGKILL);
    CHECK_OK(ferry_finalize(shrink_to(world, "23")));
}

static void a_lost_rank_0_is_replaced(int rank)
{
    ferry_comm *const world = old_world(rank);
    job_meet();
    if (rank == 0)
        raise(SIGKILL);
    CHECK_OK(ferry_finalize(grow_to(world, 2, 1000, "1+")));
}

static void unfit_newcomers_leave_the_job_unharmed(int rank)
{
    ferry_comm *const world = old_world(rank);
    if (!world) {
        ferry_comm *joined = NULL;
        ferry_options options = options_with("open barley", NULL);
        CHECK_ERROR(ferry_init(&options, &joined), FERRY_ERR_CONFIG, "has another secret");
        options = options_with("open sesame", "check = on");
        CHECK_ERROR(ferry_init(&options, &joined), FERRY_ERR_MISMATCH, "check");
    }
    CHECK_OK(ferry_finalize(grow_to(world, 3, 1000, "01+")));
}

static void the_newcomers_port_seats_no_survivor(int rank)
{
    ferry_comm *world = job_join(NULL), *next = NULL;
    const ferry_options options = options_with("open sesame", NULL);
    const census known = census_of(world->world);
    message said = {.kind = SAID_HELLO, .rank = 1, .secret = meeting_secret(&known)};
    job_meet();
    if (rank == 0) {
        CHECK_OK(ferry_grow(world, &options, 2, 1000, &next));
        CHECK_OK(ferry_finalize(world));
    } else {
        CHECK_OK(ferry_abort(world, NULL));
        CHECK_OK(ferry_finalize(world));
        EVENTUALLY(is_port_open());
        const int caller = socket(AF_INET, SOCK_STREAM, 0);
        CHECK(connect(caller, (const void *)&port, sizeof port) == 0);
        CHECK_EQUAL(send(caller, &said, sizeof said, 0), sizeof said);
        CHECK_EQUAL(recv(caller, &said, sizeof said, 0), 0);
        close(caller);
        CHECK_OK(ferry_init(&options, &next));
    }
    check_members(next, "0+");
    CHECK_OK(ferry_finalize(next));
}

static void nobody_comes_in_time(int rank)
{
    ferry_comm *world = old_world(rank);
    if (world) {
        CHECK_OK(ferry_finalize(grow_to(world, 3, 0.05, "01")));
        job_signal(GROWN);
        return;
    }
    job_await(GROWN, 2);
    const ferry_options options = options_with("open sesame", "boot.timeout = 50ms");
    CHECK_ERROR(ferry_init(&options, &world), FERRY_ERR_TIMEOUT,
                "no job has finished a ferry_grow()");
}

static void more_are_asked_for_than_there_are_descriptors(int rank)
{
    ferry_comm *const world = old_world(rank);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}) == 0);
    CHECK_OK(ferry_finalize(grow_to(world, 1 << 20, 0.05, "01")));
}

static void an_address_in_use_can_be_done_without(int rank)
{
    ferry_comm *world = job_join(NULL), *next = NULL;
    const int other = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(setsockopt(other, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    CHECK(rank != 1 || (bind(other, (const void *)&port, sizeof port) == 0 && !listen(other, 1)));
    const ferry_options options = options_with("open sesame", NULL);
    CHECK_ERROR(ferry_grow(world, &options, 3, 1000, &next), FERRY_ERR_CONFIG, "cannot listen");
    CHECK_OK(ferry_finalize(shrink_to(world, "01")));
}

int main(int argc, char **argv)
{
    /* The port stays this test's, and nothing listens at it. */
    const int holder = socket(AF_INET, SOCK_STREAM, 0);
    port.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    CHECK(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    CHECK(bind(holder, (const void *)&port, sizeof port) == 0);
    CHECK(getsockname(holder, (void *)&port, &(socklen_t){sizeof port}) == 0);
    snprintf(door, sizeof door, "127.0.0.1:%d", ntohs(port.sin_port));

    const test_case tests[] = {
        TEST_PROGRAM(a_sound_world_grows, .ranks = 4, .killed = 3),
        TEST_PROGRAM(a_lost_rank_0_is_replaced, .ranks = 3, .killed = 1),
        TEST_PROGRAM(unfit_newcomers_leave_the_job_unharmed, .ranks = 3),
        TEST_PROGRAM(the_newcomers_port_seats_no_survivor, .ranks = 2),
        TEST_PROGRAM(nobody_comes_in_time, .ranks = 3),
        TEST_PROGRAM(more_are_asked_for_than_there_are_descriptors, .ranks = 2),
        TEST_PROGRAM(an_address_in_use_can_be_done_without, .ranks = 2)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
