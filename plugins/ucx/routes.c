/* Hosts have many addresses, and only some lead to them from outside: a container bridge has the
 * same one on every host, and a management network may be closed to the job. */
#include "routes.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <string.h>

enum { V4_AT = 12 }; /* where a mapped address keeps its four bytes */

typedef enum { OWN, SAME_SUBNET, ELSEWHERE } nearness;

static struct in6_addr from_v4(struct in_addr v4)
{
    struct in6_addr mapped = {.s6_addr = {[V4_AT - 2] = 0xff, [V4_AT - 1] = 0xff}};
    memcpy(&mapped.s6_addr[V4_AT], &v4, sizeof v4);
    return mapped;
}

static bool read_address(const struct sockaddr *given, struct in6_addr *address)
{
    socket_address copy;
    if (given && given->sa_family == AF_INET) {
        memcpy(&copy.v4, given, sizeof copy.v4);
        *address = from_v4(copy.v4.sin_addr);
        return true;
    }
    if (given && given->sa_family == AF_INET6) {
        memcpy(&copy.v6, given, sizeof copy.v6);
        *address = copy.v6.sin6_addr;
        return true;
    }
    return false;
}

ferry_status routes_offer(const ferry_instance *instance, const char *interface,
                          address_list *offered)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0)
        return instance->core->error(FERRY_ERR_RESOURCE, "cannot list the network interfaces: %s",
                                     strerror(errno));
    offered->count = 0;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        const bool wanted =
            interface[0] ? strcmp(one->ifa_name, interface) == 0 : !(one->ifa_flags & IFF_LOOPBACK);
        struct in6_addr address;
        if (wanted && (one->ifa_flags & IFF_UP) && read_address(one->ifa_addr, &address) &&
            !IN6_IS_ADDR_LINKLOCAL(&address) && offered->count < ADDRESSES_MAX)
            offered->addresses[offered->count++] = address;
    }
    freeifaddrs(all);
    if (interface[0] && offered->count == 0)
        return instance->core->error(
            FERRY_ERR_CONFIG,
            "ucx.watch_interface is '%s', but no interface of that name is "
            "up and has an address; `ip address` lists them",
            interface);
    return FERRY_OK;
}

static nearness nearness_of(const struct in6_addr *address, const struct ifaddrs *all)
{
    nearness found = ELSEWHERE;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        struct in6_addr own;
        struct in6_addr mask;
        if (!read_address(one->ifa_addr, &own) || !read_address(one->ifa_netmask, &mask))
            continue;
        if (IN6_ARE_ADDR_EQUAL(address, &own))
            return OWN;
        int difference = 0;
        for (size_t i = 0; i < sizeof own.s6_addr; i++)
            difference |= (address->s6_addr[i] ^ own.s6_addr[i]) & mask.s6_addr[i];
        if (difference == 0)
            found = SAME_SUBNET;
    }
    return found;
}

address_list routes_choose(const address_list *offered)
{
    struct ifaddrs *all = NULL;
    if (offered->count > 0 && getifaddrs(&all) != 0)
        return *offered;

    address_list chosen = {.count = 0};
    for (nearness wanted = SAME_SUBNET; wanted <= ELSEWHERE; wanted++)
        for (int i = 0; i < offered->count; i++)
            if (nearness_of(&offered->addresses[i], all) == wanted)
                chosen.addresses[chosen.count++] = offered->addresses[i];
    if (all)
        freeifaddrs(all);
    if (chosen.count == 0)
        chosen.addresses[chosen.count++] = from_v4((struct in_addr){htonl(INADDR_LOOPBACK)});
    return chosen;
}

bool routes_leads_away(const struct in6_addr *address, const struct ifaddrs *interfaces)
{
    return !IN6_IS_ADDR_LINKLOCAL(address) && nearness_of(address, interfaces) != OWN;
}

static bool read_end(const socket_address *given, socket_end *end)
{
    if (!read_address(&given->any, &end->address))
        return false;
    end->port = ntohs(given->any.sa_family == AF_INET ? given->v4.sin_port : given->v6.sin6_port);
    return true;
}

bool routes_near_end(int socket, socket_end *end)
{
    socket_address near = {.v6 = {.sin6_port = 0}};
    return getsockname(socket, &near.any, &(socklen_t){sizeof near}) == 0 && read_end(&near, end);
}

/* getpeername() would tell only once the call is answered. The option wants the exact length. */
bool routes_far_end(int socket, socket_end *end)
{
    socket_address far = {.v6 = {.sin6_port = 0}};
    return (getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &far, &(socklen_t){sizeof far.v6}) == 0 ||
            getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &far, &(socklen_t){sizeof far.v4}) == 0) &&
           read_end(&far, end);
}

socket_address routes_socket_address(const struct in6_addr *address, uint16_t port)
{
    socket_address made = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *address}};
    if (IN6_IS_ADDR_V4MAPPED(address)) {
        made.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&made.v4.sin_addr, &address->s6_addr[V4_AT], sizeof made.v4.sin_addr);
    }
    return made;
}

void routes_print(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr[V4_AT], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}
