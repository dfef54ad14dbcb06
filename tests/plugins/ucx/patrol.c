/* The patrol's patience, on a simulated clock and link. Its calls go to a port of this process. */
#include "patrol.h"

#include "clock.h"

#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

#define NEVER (1000 * SECOND)

static int64_t simulated, called;
static int64_t round_trip, down_from, down_until;
static int calling; /* the socket */
static bool only_one_route_answers;
static int that_route;
static bool has_a_plain_host_too; /* with one address, called second */

enum { SILENT_HOST = 2 }; /* the last byte of the other routes' address */

/* These three stand in for libc's. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    (void)clock_id;
    *tp = (struct timespec){simulated / SECOND, simulated % SECOND};
    return 0;
}

int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
    called = simulated; /* a call begins */
    calling = fd;
    return (int)syscall(SYS_setsockopt, fd, level, optname, optval, optlen);
}

/* The kernel repeats an unanswered call after 1, 3, 7, ... seconds. */
int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    (void)fds, (void)nfds, (void)timeout;
    socket_end far;
    if (routes_far_end(calling, &far) && far.address.s6_addr[15] == SILENT_HOST)
        return 0;
    int64_t delay = 0;
    while (called >= down_from && called + delay < down_until)
        delay = 2 * delay + SECOND;
    return simulated >= called + delay + round_trip;
}

static bool has_queued_a_call;

/* Returns after how long the host counts as lost, or NEVER. */
static int64_t time_to_loss(int64_t timeout, int routes)
{
    socket_address port = {.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(listener, &port.any, sizeof port), 0);
    assert_int_equal(listen(listener, SOMAXCONN), 0);

    round_stop *stop = malloc(2 * sizeof *stop);
    assert_non_null(stop);
    *stop = (round_stop){.route_count = routes};
    for (int i = 0; i < routes; i++)
        assert_true(routes_near_end(listener, &stop->routes[i]));
    stop[1] = (round_stop){.routes = {stop->routes[0]}, .route_count = 1};
    for (int i = 0; i < routes && only_one_route_answers; i++)
        if (i != that_route)
            stop->routes[i].address.s6_addr[15] = SILENT_HOST;
    const int hosts = 1 + has_a_plain_host_too;
    patrol p = {.timeout = timeout,
                .rounds = {.stops = stop, .stop_count = hosts, .share_count = hosts},
                .listener = -1,
                .socket = -1};

    for (simulated = 0; simulated < 3 * timeout && !patrol_step(&p);)
        simulated += 10 * MILLISECOND;
    patrol_close(&p);
    has_queued_a_call = accept(listener, NULL, NULL) >= 0;
    close(listener);
    return simulated < 3 * timeout ? simulated : NEVER;
}

static void a_silent_host_is_lost_after_the_timeout(void **state)
{
    (void)state;
    round_trip = 0;
    down_until = NEVER;
    for (int routes = 1; routes <= ADDRESSES_MAX; routes++)
        assert_in_range(time_to_loss(6 * SECOND, routes), 6 * SECOND, 6500 * MILLISECOND);
}

static void a_slow_link_is_no_loss(void **state)
{
    (void)state;
    down_until = 0;
    round_trip = 1500 * MILLISECOND;
    assert_int_equal(time_to_loss(6 * SECOND, 1), NEVER);
    assert_int_equal(time_to_loss(6 * SECOND, 2), NEVER);
    round_trip = 5 * SECOND;
    assert_int_equal(time_to_loss(60 * SECOND, 3), NEVER);
}

static void a_shorter_outage_is_no_loss(void **state)
{
    (void)state;
    round_trip = 0;
    for (down_until = SECOND; down_until <= 5 * SECOND; down_until += SECOND / 2)
        for (int routes = 1; routes <= 2; routes++)
            assert_int_equal(time_to_loss(6 * SECOND, routes), NEVER);
}

static void a_shorter_outage_is_no_loss_where_one_route_of_many_answers(void **state)
{
    (void)state;
    round_trip = 0;
    only_one_route_answers = true;
    for (int64_t timeout = 6 * SECOND; timeout <= 60 * SECOND; timeout += 18 * SECOND) {
        down_until = timeout - SECOND / 2;
        for (int routes = 1; routes <= ADDRESSES_MAX; routes++)
            assert_int_equal(time_to_loss(timeout, routes), NEVER);
    }
    only_one_route_answers = false;
}

static void nor_is_it_where_another_route_answers_on_another_host(void **state)
{
    (void)state;
    round_trip = 0;
    only_one_route_answers = has_a_plain_host_too = true;
    for (that_route = 0; that_route < ADDRESSES_MAX; that_route++) {
        down_from = that_route * SECOND / 2 + 3 * SECOND / 2; /* just before the second round */
        down_until = down_from + 11 * SECOND / 2;
        assert_int_equal(time_to_loss(6 * SECOND, ADDRESSES_MAX), NEVER);
    }
    only_one_route_answers = has_a_plain_host_too = false;
    down_from = that_route = 0;
}

/* UCX would log each one, and a stopped rank's queue would fill. */
static void a_call_never_reaches_the_program_that_listens(void **state)
{
    (void)state;
    round_trip = down_until = 0;
    assert_int_equal(time_to_loss(100 * MILLISECOND, 1), NEVER);
    assert_false(has_queued_a_call);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_silent_host_is_lost_after_the_timeout),
        cmocka_unit_test(a_slow_link_is_no_loss),
        cmocka_unit_test(a_shorter_outage_is_no_loss),
        cmocka_unit_test(a_shorter_outage_is_no_loss_where_one_route_of_many_answers),
        cmocka_unit_test(nor_is_it_where_another_route_answers_on_another_host),
        cmocka_unit_test(a_call_never_reaches_the_program_that_listens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
