/* The PMI-1 client against a scripted server, for what real launchers seldom do. */
#include "attempt.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define GREETING                                                       \
    "cmd=response_to_init rc=0\n", "cmd=maxes vallen_max=1024 rc=0\n", \
        "kvsname=job cmd=my_kvsname\n"
#define UP_TO_GET GREETING, "cmd=put_result rc=0\n", "cmd=barrier_out\n"

/* Gives one reply to each line of rank 0 of 2, and hangs up at NULL. It returns the last line. */
static const char *serve(const char *const *replies, ferry_status status, const char *text)
{
    static char line[2048];
    char variable[32];
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    snprintf(variable, sizeof variable, "PMI_FD=%d", ends[1]);
    const attempt plan = {.options.settings =
                              status == FERRY_ERR_TIMEOUT ? "boot.timeout = 200ms" : NULL};
    attempt *rank = attempt_fork(plan, variable, "PMI_RANK=0", "PMI_SIZE=2", NULL);
    close(ends[1]);
    FILE *from = fdopen(ends[0], "r");
    while (fgets(line, sizeof line, from) && *replies) {
        for (const char *byte = *replies++; *byte; byte++)
            send(ends[0], byte, 1, MSG_NOSIGNAL);
    }
    shutdown(ends[0], SHUT_RDWR);
    fclose(from);
    attempt_expect(rank, status, text);
    return line;
}

#define SERVE(status, text, ...) serve((const char *const[]){__VA_ARGS__, NULL}, status, text)

static void a_whole_exchange_ends_with_a_goodbye(void **state)
{
    (void)state;
    assert_string_equal(SERVE(FERRY_OK, "", UP_TO_GET, "cmd=get_result rc=0 value=01\n",
                              "cmd=get_result value=26 msg=success\n"),
                        "cmd=finalize\n");
}

static void a_broken_exchange_has_none(void **state)
{
    (void)state;
    assert_string_equal(
        SERVE(FERRY_ERR_TRANSPORT, "rc=-1", UP_TO_GET, "cmd=get_result rc=-1 value=unknown\n"),
        "cmd=get kvsname=job key=ferry-0-0-0\n");
}

static void bad_replies_are_quoted(void **state)
{
    (void)state;
    SERVE(FERRY_ERR_TRANSPORT, "said 'welcome'", "welcome\n");
    SERVE(FERRY_ERR_TRANSPORT, "no vallen_max", "cmd=response_to_init\n", "cmd=maxes\n");
    SERVE(FERRY_ERR_TRANSPORT, "right length", UP_TO_GET, "cmd=get_result value=0102\n");
    SERVE(FERRY_ERR_TRANSPORT, "right length", UP_TO_GET, "cmd=get_result value=0g\n");
}

static void a_server_that_goes_or_stalls_is_no_hang(void **state)
{
    (void)state;
    SERVE(FERRY_ERR_PEER_LOST, "has closed PMI_FD", GREETING);
    SERVE(FERRY_ERR_TIMEOUT, "not all ranks", GREETING, "cmd=put_result\n", "cmd=barr");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_exchange_ends_with_a_goodbye),
        cmocka_unit_test(a_broken_exchange_has_none),
        cmocka_unit_test(bad_replies_are_quoted),
        cmocka_unit_test(a_server_that_goes_or_stalls_is_no_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
