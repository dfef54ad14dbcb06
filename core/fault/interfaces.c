/* Chooses among a host's IP addresses. Only some lead to it from outside: a container bridge has
 * the same one on every host, and a management network may be closed to the job. */
#include "fault/interfaces.h"

#include "base/error.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

enum { V4_AT = 12 }; /* where a mapped address keeps its four bytes */

typedef enum { SAME_ADDRESS, SAME_SUBNET, ELSEWHERE } distance;

static bool read_ip(const struct sockaddr *given, struct in6_addr *ip)
{
    const socket_address *const address = (const void *)given;
    if (!given || (given->sa_family != AF_INET && given->sa_family != AF_INET6))
        return false;
    *ip = (struct in6_addr){.s6_addr = {[V4_AT - 2] = 0xff, [V4_AT - 1] = 0xff}};
    if (given->sa_family == AF_INET)
        memcpy(&ip->s6_addr[V4_AT], &address->v4.sin_addr, sizeof(struct in_addr));
    else
        *ip = address->v6.sin6_addr;
    return true;
}

static int prefix_of(const struct in6_addr *mask)
{
    int bits = IN6_IS_ADDR_V4MAPPED(mask) ? 8 * (V4_AT - 2) : 0;
    for (size_t i = 0; i < sizeof mask->s6_addr; i++)
        bits += __builtin_popcount(mask->s6_addr[i]);
    return bits;
}

ferry_status interfaces_list(const ferry_detector_terms *terms, address_list *own)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0)
        return error_system(FERRY_ERR_RESOURCE, "cannot list the network interfaces");
    memset(own, 0, sizeof *own);
    bool found = false;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        struct in6_addr ip;
        struct in6_addr mask;
        if (!(each->ifa_flags & IFF_UP) || !read_ip(each->ifa_addr, &ip) ||
            !read_ip(each->ifa_netmask, &mask) || IN6_IS_ADDR_LINKLOCAL(&ip))
            continue;
        const bool named = strcmp(each->ifa_name, terms->interface) == 0;
        const bool needs_room = named && !found;
        found |= named;
        if ((each->ifa_flags & IFF_LOOPBACK) || (own->count == ADDRESSES_MAX && !needs_room))
            continue;
        const int at = own->count < ADDRESSES_MAX ? own->count++ : ADDRESSES_MAX - 1;
        own->all[at] = (interface_address){.ip = ip, .prefix = prefix_of(&mask)};
        (void)snprintf(own->all[at].name, IF_NAMESIZE, "%s", each->ifa_name);
        own->offered |= (unsigned)(named || !terms->interface[0]) << at;
    }
    freeifaddrs(all);
    if (found || !terms->interface[0])
        return FERRY_OK;
    return error_set(FERRY_ERR_CONFIG, "no interface '%s' is up and has an address; check %s",
                     terms->interface, terms->setting_names);
}

bool interfaces_are_same(const address_list *one, const address_list *other)
{
    return memcmp(one->all, other->all, sizeof one->all) == 0;
}

/* From an address to the nearest of a list. */
static distance distance_to(const interface_address *address, const address_list *list)
{
    distance nearest = ELSEWHERE;
    for (int i = 0; i < list->count; i++) {
        const uint8_t *const one = address->ip.s6_addr;
        const uint8_t *const other = list->all[i].ip.s6_addr;
        int common = 0;
        while (common < 128 && !((one[common / 8] ^ other[common / 8]) & 0x80 >> common % 8))
            common++;
        if (common == 128)
            return SAME_ADDRESS;
        if (common >= address->prefix)
            nearest = SAME_SUBNET;
    }
    return nearest;
}

int interfaces_choose(const address_list *own, const address_list *theirs,
                      interface_address chosen[ADDRESSES_MAX])
{
    int count = 0;
    for (distance wanted = SAME_SUBNET; wanted <= ELSEWHERE; wanted++)
        for (int i = 0; i < theirs->count; i++)
            if ((theirs->offered >> i & 1) && distance_to(&theirs->all[i], own) == wanted)
                chosen[count++] = theirs->all[i];
    if (count == 0)
        chosen[count++] = (interface_address){
            .ip = {.s6_addr = {[V4_AT - 2] = 0xff, 0xff, 127, 0, 0, 1}}, .name = "lo"};
    return count;
}

unsigned interfaces_source_of(const address_list *own, int socket)
{
    socket_address source = {.v6 = {0}};
    struct in6_addr ip;
    if (getsockname(socket, &source.any, &(socklen_t){sizeof source}) == 0 &&
        read_ip(&source.any, &ip))
        for (int i = 0; i < own->count; i++)
            if (IN6_ARE_ADDR_EQUAL(&ip, &own->all[i].ip))
                return 1U << i;
    return 0;
}

/* A dial proves less than a subnet: it may have gone over a cable to one host. It proves nothing
 * if it came from an address on loopback, as on some routed networks. */
void interfaces_name_usable(const address_list *own, const address_list *all, int count,
                            unsigned proven, text *names)
{
    const unsigned every = (1U << own->count) - 1;
    unsigned shared = every;
    unsigned distinct = every;
    bool is_alone = true;
    for (int rank = 0; rank < count; rank++) {
        if (interfaces_are_same(own, &all[rank]))
            continue;
        is_alone = false;
        for (int i = 0; i < own->count; i++) {
            const distance apart = distance_to(&own->all[i], &all[rank]);
            shared &= ~((unsigned)(apart != SAME_SUBNET) << i);
            distinct &= ~((unsigned)(apart == SAME_ADDRESS) << i);
        }
    }
    const unsigned choices[] = {shared, proven, distinct, every};
    for (size_t best = 0;
         !is_alone && names->length == 0 && best < sizeof choices / sizeof *choices; best++)
        for (int i = 0; i < own->count; i++)
            if (choices[best] >> i & 1)
                text_add(names, "%s%s", names->length ? "," : "", own->all[i].name);
}

socket_address interfaces_socket_address(const interface_address *address, in_port_t port)
{
    socket_address made = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = address->ip}};
    if (IN6_IS_ADDR_V4MAPPED(&address->ip)) {
        made.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
        memcpy(&made.v4.sin_addr, &address->ip.s6_addr[V4_AT], sizeof made.v4.sin_addr);
    }
    return made;
}

void interfaces_write_ip(const interface_address *address, char ip[INET6_ADDRSTRLEN])
{
    const bool is_v4 = IN6_IS_ADDR_V4MAPPED(&address->ip);
    (void)inet_ntop(is_v4 ? AF_INET : AF_INET6, &address->ip.s6_addr[is_v4 ? V4_AT : 0], ip,
                    INET6_ADDRSTRLEN);
}

void interfaces_describe(text *to, const interface_address *address)
{
    char ip[INET6_ADDRSTRLEN] = "";
    interfaces_write_ip(address, ip);
    text_add(to, "%s on %s", ip, address->name);
}
