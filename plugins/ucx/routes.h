/* A host's IP addresses, and the order in which another host should try them. */
#ifndef UCX_ROUTES_H
#define UCX_ROUTES_H

#include <ferry/plugin.h>

#include <ifaddrs.h>
#include <netinet/in.h>

enum { ADDRESSES_MAX = 8 };

/* IPv4 addresses are in their mapped form. It holds no pointers, so it can be sent as it is. */
typedef struct {
    struct in6_addr addresses[ADDRESSES_MAX];
    int count;
} address_list;

typedef struct {
    struct in6_addr address;
    uint16_t port;
} socket_end;

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

/* This host's addresses on `interface`, or on every interface but loopback if that is "". */
ferry_status routes_offer(const ferry_instance *instance, const char *interface,
                          address_list *offered);
/* Those of another host's addresses that may lead there, the likeliest first. With none, as when
 * the two share a network stack, it is the loopback address. */
address_list routes_choose(const address_list *offered);
/* Whether an address can mean another host, to one that has these interfaces. */
bool routes_leads_away(const struct in6_addr *address, const struct ifaddrs *interfaces);

/* False unless it is an IP socket. The far end is known as soon as it has been dialed. */
bool routes_near_end(int socket, socket_end *end);
bool routes_far_end(int socket, socket_end *end);

socket_address routes_socket_address(const struct in6_addr *address, uint16_t port);
void routes_print(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);

#endif
