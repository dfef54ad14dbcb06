/* Which of a host's interfaces are named to a transport, on networks that are only described. */
#include "fault/interfaces.h"

#include "harness.h"

#include <arpa/inet.h>
#include <stdio.h>

enum { HOSTS = 3 };

/* Each host is a list such as "eth0 10.9.0.1 docker0 10.78.0.1", of subnets with 24 bits. */
static void expect_usable(const char *const hosts[HOSTS], unsigned proven, const char *wanted)
{
    address_list all[HOSTS];
    memset(all, 0, sizeof all);
    for (int host = 0; host < HOSTS; host++) {
        char name[IF_NAMESIZE] = "";
        char ip[INET6_ADDRSTRLEN] = "::ffff:";
        int used = 0;
        for (const char *rest = hosts[host];
             sscanf(rest, "%15s %15s%n", name, ip + strlen("::ffff:"), &used) == 2; rest += used) {
            interface_address *const added = &all[host].all[all[host].count++];
            (void)snprintf(added->name, sizeof added->name, "%s", name);
            added->prefix = 120;
            CHECK(inet_pton(AF_INET6, ip, &added->ip) == 1);
        }
    }
    char bytes[64];
    text names = text_in(bytes, sizeof bytes);
    interfaces_name_usable(&all[0], all, HOSTS, proven, &names);
    if (strcmp(bytes, wanted) != 0)
        FAIL_TEST("it names '%s', and not '%s'", bytes, wanted);
}

static void a_cable_to_one_host_is_left_out(void)
{
    const char *const hosts[] = {"cable0 10.8.0.1 eth0 10.9.0.1", "cable0 10.8.0.2 eth0 10.9.0.2",
                                 "eth0 10.9.0.3"};
    expect_usable(hosts, 3, "eth0");
}

static void a_routed_network_is_found_with_a_dial_or_without(void)
{
    const char *const hosts[] = {"docker0 10.78.0.1 apart 10.79.1.1 eth0 10.9.1.1",
                                 "docker0 10.78.0.1 eth0 10.9.2.1", "eth0 10.9.3.1"};
    expect_usable(hosts, 4, "eth0");
    expect_usable(hosts, 0, "apart,eth0");
}

static void one_network_stack_needs_no_interface(void)
{
    const char *const hosts[] = {"eth0 10.9.0.1", "eth0 10.9.0.1", "eth0 10.9.0.1"};
    expect_usable(hosts, 0, "");
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(a_cable_to_one_host_is_left_out),
                               TEST(a_routed_network_is_found_with_a_dial_or_without),
                               TEST(one_network_stack_needs_no_interface)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
