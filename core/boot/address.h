/* Where a rendezvous is, and the sockets that reach it. */
#ifndef BOOT_ADDRESS_H
#define BOOT_ADDRESS_H

#include <ferry/ferry.h>

enum { ADDRESS_NAME_BYTES = 256 };

typedef struct {
    char name[ADDRESS_NAME_BYTES]; /* a host, or a local socket in the abstract namespace */
    int port;                      /* 0 for a local socket */
    char shown[ADDRESS_NAME_BYTES + 16];
} address;

/* Reads "host:port", "[IPv6 address]:port" or "@name". */
bool address_parse(const char *written, address *parsed);

/* Every socket is non-blocking and closed on exec. */
ferry_status address_listen(const address *at, int *listener);
/* FERRY_AGAIN if nobody is there, or only another user at a local socket. */
ferry_status address_accept(const address *at, int listener, int *connection);
/* One attempt. FERRY_AGAIN, with the reason as the last error, if a later one might succeed. */
ferry_status address_connect(const address *at, int64_t deadline, int *connection);

#endif
