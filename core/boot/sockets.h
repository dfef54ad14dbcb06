/* Start-up's sockets: addresses, connections, and reads and writes with a deadline. */
#ifndef BOOT_SOCKETS_H
#define BOOT_SOCKETS_H

#include <ferry/ferry.h>

#include <sys/types.h>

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

/* Binds a socket to a local name, and does not listen. Returns it, or -1 with errno set. */
int address_reserve(const address *at);

/* What tells a socket from whatever takes its number later; 0 if the descriptor is no socket. */
ino_t socket_inode(int descriptor);

/* Whole reads and writes, up to a deadline. They raise no SIGPIPE and record no error. */
typedef enum { SOCKET_DONE, SOCKET_TIMED_OUT, SOCKET_CLOSED } socket_result;

/* A deadline that has passed, to take only what needs no waiting. */
#define AT_ONCE INT64_C(0)

socket_result socket_send(int socket, const void *data, size_t bytes, int64_t deadline);

/* `*received` counts the bytes that have come, so a read that was late can be taken up again. */
socket_result socket_receive(int socket, void *data, size_t bytes, size_t *received,
                             int64_t deadline);

#endif
