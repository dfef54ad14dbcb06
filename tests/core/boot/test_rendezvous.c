/* The rendezvous over TCP, on a loopback port that each test reserves. */
#include "attempt.h"

#include "base/hash.h"
#include "boot/deadline.h"
#include "boot/frame.h"
#include "boot/sockets.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int reservation; /* bound and not listening, which keeps the port for rank 0 */
static address place;

static int reserve_port(void **state)
{
    (void)state;
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t bytes = sizeof at;
    char written[32];
    reservation = socket(AF_INET, SOCK_STREAM, 0);
    if (setsockopt(reservation, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(reservation, (struct sockaddr *)&at, bytes) != 0 ||
        getsockname(reservation, (struct sockaddr *)&at, &bytes) != 0)
        return -1;
    snprintf(written, sizeof written, "127.0.0.1:%d", ntohs(at.sin_port));
    return address_parse(written, &place) ? setenv("FERRY_RENDEZVOUS", written, 1) : -1;
}

static int release_port(void **state)
{
    (void)state;
    return close(reservation);
}

static attempt *start(int rank, int size, attempt plan)
{
    char variables[2][32];
    snprintf(variables[0], sizeof variables[0], "FERRY_RANK=%d", rank);
    snprintf(variables[1], sizeof variables[1], "FERRY_SIZE=%d", size);
    return attempt_fork(plan, variables[0], variables[1], NULL);
}

static attempt with(const char *settings)
{
    return (attempt){.options.settings = settings};
}

static int call_server(void)
{
    int connection = -1;
    for (const int64_t deadline = deadline_after(30 * SECOND);
         address_connect(&place, deadline, &connection) != FERRY_OK; usleep(1000))
        assert_true(clock_now() < deadline);
    return connection;
}

static frame hear(int connection)
{
    unsigned char wire[FRAME_BYTES];
    frame head;
    assert_int_equal(socket_receive(connection, wire, sizeof wire, &(size_t){0}, NEVER),
                     SOCKET_DONE);
    assert_true(frame_decode(wire, &head));
    return head;
}

/* Plays a rank, so that a test knows when the server has it. */
static int greet_server(uint32_t rank, uint32_t size, frame_kind answer)
{
    const int connection = call_server();
    const frame hello = {.kind = FRAME_HELLO, .rank = rank, .size = size, .job = hash_text(0, "")};
    assert_int_equal(frame_send(connection, &hello, NULL, NEVER), SOCKET_DONE);
    assert_int_equal(hear(connection).kind, answer);
    return connection;
}

static void ranks_come_in_any_order_again_and_again(void **state)
{
    (void)state;
    static const int orders[][4] = {{0, 1, 2, 3}, {3, 2, 1, 0}, {2, 0, 3, 1}};
    for (size_t order = 0; order < 3; order++) {
        attempt *ranks[4];
        for (int i = 0; i < 4; i++) {
            ranks[i] = start(orders[order][i], 4, (attempt){.worlds = 5, .longest = 4096});
            usleep(10000);
        }
        for (int i = 0; i < 4; i++) {
            attempt_expect(ranks[i], FERRY_OK, "");
            assert_string_equal(ranks[i]->error, "");
        }
    }
}

static void shares_may_outgrow_the_sockets(void **state)
{
    (void)state;
    attempt *ranks[6];
    for (int i = 0; i < 6; i++)
        ranks[i] = start(i, 6, (attempt){.longest = 1 << 20});
    for (int i = 0; i < 6; i++)
        attempt_expect(ranks[i], FERRY_OK, "");
}

static void more_ranks_than_pending_slots(void **state)
{
    (void)state;
    attempt *ranks[70];
    for (int i = 69; i >= 0; i--)
        ranks[i] = start(i, 70, with(NULL));
    for (int i = 0; i < 70; i++)
        attempt_expect(ranks[i], FERRY_OK, "");
}

static void the_first_deadline_names_the_missing_to_all(void **state)
{
    (void)state;
    attempt *server = start(0, 6, with(NULL));
    const int second = greet_server(2, 6, FRAME_WELCOME);
    attempt *hasty = start(4, 6, with("boot.timeout = 1s"));
    attempt_expect(hasty, FERRY_ERR_TIMEOUT, "ranks 1, 3, 5 of 6 have not arrived");
    attempt_expect(server, FERRY_ERR_TIMEOUT, "ranks 1, 3, 5 of 6 have not arrived");
    assert_int_equal(hear(second).status, FERRY_ERR_TIMEOUT);
    close(second);
}

static void a_rank_alone_names_who_is_missing(void **state)
{
    (void)state;
    const attempt hasty = with("boot.timeout = 50ms");
    attempt_expect(start(1, 2, hasty), FERRY_ERR_TIMEOUT, "rank 0 of 2 has not arrived");
    attempt_expect(start(0, 2, hasty), FERRY_ERR_TIMEOUT, "rank 1 of 2 has not arrived");
}

static void a_rank_that_stalls_is_named(void **state)
{
    (void)state;
    attempt *stalled = start(1, 2, (attempt){.stalls = true});
    attempt_expect(start(0, 2, with("boot.timeout = 1500ms")), FERRY_ERR_TIMEOUT, "rank 1 of 2");
    attempt_kill(stalled);
}

static void a_rank_that_dies_is_named(void **state)
{
    (void)state;
    for (int victim = 0; victim < 3; victim += 2) {
        attempt *ranks[3];
        for (int i = 0; i < 3; i++)
            ranks[i] = start(i, 3, (attempt){.dies = i == victim});
        const char *text = victim == 0 ? "rank 0 was lost" : "rank 2 was lost";
        attempt_expect(ranks[1], FERRY_ERR_PEER_LOST, text);
        attempt_expect(ranks[2 - victim], FERRY_ERR_PEER_LOST, text);
        attempt_kill(ranks[victim]);
    }
}

static void a_rank_is_taken_once_and_lost_while_others_are_awaited(void **state)
{
    (void)state;
    attempt *server = start(0, 3, with(NULL));
    const int first = greet_server(1, 3, FRAME_WELCOME);
    attempt_expect(start(1, 3, with(NULL)), FERRY_ERR_MISMATCH, "it has one already");
    close(first);
    attempt_expect(server, FERRY_ERR_PEER_LOST, "rank 1 was lost");
}

static void strays_and_other_jobs_do_no_harm(void **state)
{
    (void)state;
    static const char request[] = "GET /health HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n";
    const attempt ours = with("boot.token = ours");
    attempt *server = start(0, 2, ours);
    int strays[80];
    for (int i = 0; i < 80; i++) {
        const size_t lengths[] = {0, 5, sizeof request - 1};
        strays[i] = call_server();
        socket_send(strays[i], request, lengths[i % 3], NEVER);
    }
    close(call_server());
    attempt_expect(start(1, 2, with("boot.token = theirs")), FERRY_ERR_CONFIG, "of another job");
    attempt_expect(start(1, 2, with(NULL)), FERRY_ERR_CONFIG, "of another job");
    attempt_expect(start(7, 8, ours), FERRY_ERR_MISMATCH, "of 8, since its own job has 2 ranks");
    attempt_expect(start(1, 2, ours), FERRY_OK, "");
    attempt_expect(server, FERRY_OK, "");
    for (int i = 0; i < 80; i++)
        close(strays[i]);
}

static void a_port_that_serves_something_else_is_reported(void **state)
{
    (void)state;
    static const char answer[] =
        "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nServer: x\r\n\r\n";
    assert_int_equal(listen(reservation, 4), 0);
    attempt_expect(start(0, 2, with(NULL)), FERRY_ERR_CONFIG, "another program");
    attempt *caller = start(1, 2, with(NULL));
    const int connection = accept(reservation, NULL, NULL);
    socket_send(connection, answer, sizeof answer, NEVER);
    attempt_expect(caller, FERRY_ERR_CONFIG, "is not rank 0 of a Ferry job");
    close(connection);
    attempt_expect(start(1, 2, with("boot.timeout = 100ms")), FERRY_ERR_TIMEOUT, "rank 0");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, reserve_port, release_port)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ranks_come_in_any_order_again_and_again),
        TEST(shares_may_outgrow_the_sockets),
        TEST(more_ranks_than_pending_slots),
        TEST(the_first_deadline_names_the_missing_to_all),
        TEST(a_rank_alone_names_who_is_missing),
        TEST(a_rank_that_stalls_is_named),
        TEST(a_rank_that_dies_is_named),
        TEST(a_rank_is_taken_once_and_lost_while_others_are_awaited),
        TEST(strays_and_other_jobs_do_no_harm),
        TEST(a_port_that_serves_something_else_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
