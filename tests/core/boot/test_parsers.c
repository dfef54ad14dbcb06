/* Addresses, and Slurm's lists of hosts and its topology. */
#include "attempt.h"

#include "boot/boot.h"
#include "boot/launcher.h"
#include "boot/sockets.h"

#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static void addresses(void **state)
{
    (void)state;
    static const struct {
        const char *written, *name;
        int port;
    } good[] = {{"node-1.example:1", "node-1.example", 1},
                {"[fe80::1%eth0]:65535", "fe80::1%eth0", 65535},
                {"@job:7", "job:7", 0}};
    static const char *const bad[] = {"",       "@",          "node",    "node:",  ":80",
                                      "node:0", "node:65536", "node:8x", "::1:80", "[]:80",
                                      "[n:80",  "tcp://n:80", "a b:80"};
    address parsed;
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_true(address_parse(good[i].written, &parsed));
        assert_string_equal(parsed.name, good[i].name);
        assert_int_equal(parsed.port, good[i].port);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        if (address_parse(bad[i], &parsed))
            fail_msg("'%s' was accepted", bad[i]);
}

static void first_hosts(void **state)
{
    (void)state;
    static const char *const good[][2] = {{"login", "login"},
                                          {"a1,b2", "a1"},
                                          {"n[007-012,20],m1", "n007"},
                                          {"r[2,4]n[1-9]-ib,x", "r2n1-ib"}};
    static const char *const bad[] = {"",      ",a", "n[",   "n[]",
                                      "n[1-4", "n]", "n[a]", "sixteen-letters!"};
    char name[16];
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_true(slurm_first_host(good[i][0], name, sizeof name));
        assert_string_equal(name, good[i][1]);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        if (slurm_first_host(bad[i], name, sizeof name))
            fail_msg("'%s' was accepted", bad[i]);
}

static void switches(void **state)
{
    (void)state;
    static const char *const cases[][3] = {{"spine.leaf3.n07", "switch.switch.node", "leaf3"},
                                           {"s1.n07.example.org", "switch.node", "s1"},
                                           {"n07.example.org", "node", ""},
                                           {"", "", ""}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        char name[16];
        setenv("SLURM_TOPOLOGY_ADDR", cases[i][0], 1);
        setenv("SLURM_TOPOLOGY_ADDR_PATTERN", cases[i][1], 1);
        boot_switch_name(name, sizeof name);
        assert_string_equal(name, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(addresses), cmocka_unit_test(first_hosts),
                                       cmocka_unit_test(switches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
