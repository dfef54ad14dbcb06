/* A rank's IP addresses, and which of them can lead from one host to another. */
#ifndef FAULT_INTERFACES_H
#define FAULT_INTERFACES_H

#include "base/text.h"

#include <net/if.h>
#include <netinet/in.h>

enum { ADDRESSES_MAX = 16 };

typedef struct {
    struct in6_addr ip; /* IPv4 is in its mapped form */
    int prefix;
    char name[IF_NAMESIZE];
} interface_address;

/* All but loopback and link-local addresses. It holds no pointers, so it can be sent as it is. */
typedef struct {
    int count;
    unsigned offered; /* a bit for each address at which the rank may be dialed */
    interface_address all[ADDRESSES_MAX];
} address_list;

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

/* Offers those of the terms' interface, or all. */
ferry_status interfaces_list(const ferry_detector_terms *terms, address_list *own);
/* Whether two ranks have one network stack, whatever their hosts are called. */
bool interfaces_are_same(const address_list *one, const address_list *other);

/* Puts the peer's addresses that are worth dialing into `chosen`, the likeliest first, and returns
 * how many. With no other, it is the loopback address. */
int interfaces_choose(const address_list *own, const address_list *theirs,
                      interface_address chosen[ADDRESSES_MAX]);
/* The bit of the address from which a socket has dialed, or 0. */
unsigned interfaces_source_of(const address_list *own, int socket);
/* Names the interfaces that are likeliest to reach all other hosts, or none if there are no others.
 * `proven` has the bits of those that have reached one. */
void interfaces_name_usable(const address_list *own, const address_list *all, int count,
                            unsigned proven, text *names);

socket_address interfaces_socket_address(const interface_address *address, in_port_t port);
void interfaces_write_ip(const interface_address *address, char ip[INET6_ADDRSTRLEN]);
void interfaces_describe(text *to, const interface_address *address);

#endif
