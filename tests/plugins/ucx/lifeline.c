/* A lifeline and those that grasp it, all in this process. */
#include "lifeline.h"

#include "clock.h"
#include "mesh_link.h"
#include "unshared.h"

#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

enum { PATIENCE_MILLISECONDS = 10000 };

static bool refuses_advice;

/* Stands in for libc's. */
int madvise(void *addr, size_t len, int advice)
{
    return refuses_advice ? -1 : (int)syscall(SYS_madvise, addr, len, advice);
}

static int open_port(socket_end *end)
{
    const socket_address any = {
        .v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    const int listener = unshared_socket(AF_INET);
    assert_int_equal(bind(listener, &any.any, sizeof any), 0);
    assert_int_equal(listen(listener, SOMAXCONN), 0);
    assert_true(routes_near_end(listener, end));
    return listener;
}

static bool has(int socket, short event, int milliseconds)
{
    return poll(&(struct pollfd){.fd = socket, .events = event}, 1, milliseconds) == 1;
}

/* Follows it until there is no more to learn. */
static bool ends_in_a_drop(grasp *held)
{
    bool dropped = false;
    while (held->socket >= 0) {
        assert_true(has(held->socket, POLLIN, PATIENCE_MILLISECONDS));
        dropped = lifeline_was_dropped(held);
    }
    return dropped;
}

static void a_drop_is_noticed_whether_or_not_it_could_be_mapped(void **state)
{
    (void)state;
    for (int way = 0; way < 2; way++) {
        refuses_advice = way == 0;
        socket_end end;
        const int listener = open_port(&end);
        lifeline own = lifeline_hold(listener);
        assert_int_equal(fcntl(listener, F_GETFD) >= 0, refuses_advice);

        grasp held = lifeline_grasp(&end.address, end.port);
        assert_true(has(held.socket, POLLOUT, PATIENCE_MILLISECONDS));
        assert_false(has(held.socket, POLLIN, 20));
        lifeline_drop(&own);
        assert_true(ends_in_a_drop(&held));
    }
}

static void a_refusal_is_no_drop(void **state)
{
    (void)state;
    socket_end end;
    unshared_close(open_port(&end));
    grasp held = lifeline_grasp(&end.address, end.port);
    assert_false(ends_in_a_drop(&held));
}

/* As from a kernel that sent a SYN cookie and missed the answer, once a keepalive comes. */
static void a_reset_is_no_drop_while_the_port_is_open(void **state)
{
    (void)state;
    socket_end end;
    const int listener = open_port(&end);
    grasp held = lifeline_grasp(&end.address, end.port);
    for (int resets = 0; resets < 2; resets++) {
        assert_true(has(listener, POLLIN, PATIENCE_MILLISECONDS));
        const int caller = accept(listener, NULL, NULL);
        const struct linger reset = {.l_onoff = 1};
        assert_int_equal(setsockopt(caller, SOL_SOCKET, SO_LINGER, &reset, sizeof reset), 0);
        close(caller);
        assert_true(has(held.socket, POLLIN, PATIENCE_MILLISECONDS));
        assert_false(lifeline_was_dropped(&held));
    }
    unshared_close(listener);
    assert_true(ends_in_a_drop(&held));
}

/* Whatever they send stays in the kernel for as long as the world does. */
static void few_strangers_get_in_and_they_push_no_neighbor_out(void **state)
{
    (void)state;
    enum { CALLERS = 2 * LIFELINE_GRASPS_MAX };
    socket_end end;
    lifeline own = lifeline_hold(open_port(&end));
    grasp callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        callers[i] = lifeline_grasp(&end.address, end.port);
    assert_false(has(callers[CALLERS - 1].socket, POLLOUT, 100));
    assert_false(has(callers[0].socket, POLLIN, 0));
    lifeline_drop(&own);
    assert_true(ends_in_a_drop(&callers[0]));
    for (int i = 0; i < CALLERS; i++)
        lifeline_let_go(&callers[i]);
}

static void a_link_that_stays_open_ends_after_its_last_words(void **state)
{
    (void)state;
    socket_end end;
    lifeline own = lifeline_hold(open_port(&end));
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    mesh_link link = mesh_link_to((rank_name){.world_rank = 1});
    link.socket = pair[0];
    link.lifeline = lifeline_grasp(&end.address, end.port);
    assert_true(has(link.lifeline.socket, POLLOUT, PATIENCE_MILLISECONDS));
    lifeline_drop(&own);

    const int64_t resent = now() + 200 * MILLISECOND;
    while (link.lifeline.socket >= 0) {
        assert_true(has(link.lifeline.socket, POLLIN, PATIENCE_MILLISECONDS));
        mesh_link_read_lifeline(&link);
    }
    assert_in_range(link.ends, resent, now() + SECOND);
    mesh_link_tell(&(mesh_link){.socket = pair[1]}, &(notice){.kind = VERDICT});
    poll(NULL, 0, milliseconds_until(link.ends));
    assert_int_equal(mesh_link_read(&link), LINK_HAS_NOTICE);
    assert_int_equal(link.incoming.kind, VERDICT);
    assert_int_equal(mesh_link_read(&link), LINK_HAS_ENDED);
    close(pair[0]);
    close(pair[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_drop_is_noticed_whether_or_not_it_could_be_mapped),
        cmocka_unit_test(a_refusal_is_no_drop),
        cmocka_unit_test(a_reset_is_no_drop_while_the_port_is_open),
        cmocka_unit_test(few_strangers_get_in_and_they_push_no_neighbor_out),
        cmocka_unit_test(a_link_that_stays_open_ends_after_its_last_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
