/* On several hosts, a host's ranks reach each other through inmem. Each test has one rank stay
 * outside Ferry, where the socket transport could not serve it. */
#include "harness.h"

#include <stdlib.h>

enum { LONG_BYTES = 32 << 20, DONE = 0 };

static void a_long_message_arrives_while_its_sender_is_away(ferry_comm *world)
{
    CHECK(strcmp(ferry_backend(world), "socket") == 0);
    unsigned char *const data = filled(LONG_BYTES, ferry_rank(world));
    if (ferry_rank(world) == 2) {
        ferry_request *send;
        CHECK_OK(ferry_isend(world, data, LONG_BYTES, FERRY_BYTE, 0, 0, &send));
        job_await(DONE, 1);
        CHECK_OK(ferry_wait(&send, NULL));
    } else if (ferry_rank(world) == 0) {
        ferry_message got;
        CHECK_OK(ferry_recv(world, data, LONG_BYTES, FERRY_BYTE, FERRY_ANY_SOURCE, 0, &got));
        CHECK(got.source == 2 && holds_only(data, LONG_BYTES, 2));
        job_signal(DONE);
    }
    free(data);
}

static void a_put_lands_while_its_target_is_away(ferry_comm *world)
{
    ferry_window *window;
    CHECK_OK(ferry_window_create(world, 2, &window));
    const char *const own = ferry_window_base(window);
    if (ferry_rank(world) == 2) {
        job_await(DONE, 1);
        CHECK_EQUAL(own[0], 'n');
    } else {
        CHECK_OK(ferry_put(window, ferry_rank(world) == 0 ? "n" : "f", 1, 2, ferry_rank(world)));
    }
    if (ferry_rank(world) == 0)
        job_signal(DONE);
    CHECK_OK(ferry_fence(window));
    char seen[2] = {0};
    CHECK_OK(ferry_get(window, seen, 2, 2, 0));
    CHECK_OK(ferry_window_free(window));
    CHECK(seen[0] == 'n' && seen[1] == 'f');
}

/* Both senders always have a message waiting. */
static void neither_side_starves(ferry_comm *world)
{
    enum { EACH = 20 };
    for (int i = 0; ferry_rank(world) != 0 && i <= EACH; i++)
        CHECK_OK(ferry_send(world, NULL, 0, FERRY_BYTE, 0, i == EACH));
    if (ferry_rank(world) != 0)
        return;
    int from[3] = {0};
    for (int sender = 1; sender <= 2; sender++)
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, sender, 1, NULL));
    for (int i = 0; i < 2 * EACH; i++) {
        ferry_message got;
        CHECK_OK(ferry_recv(world, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, 0, &got));
        from[got.source]++;
        CHECK(abs(from[1] - from[2]) <= 1);
    }
}

#define ON_TWO_HOSTS(test, more) \
    TEST_JOB(test, .hosts = "aba", .threads = true, .settings = "backend = inmem,socket\n" more)

int main(int argc, char **argv)
{
    const test_case tests[] = {
        ON_TWO_HOSTS(a_long_message_arrives_while_its_sender_is_away, ""),
        ON_TWO_HOSTS(a_long_message_arrives_while_its_sender_is_away, "levels = off"),
        ON_TWO_HOSTS(a_put_lands_while_its_target_is_away, ""),
        ON_TWO_HOSTS(neither_side_starves, ""),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
