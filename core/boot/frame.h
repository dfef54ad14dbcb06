/* The frames that a rendezvous's server, rank 0, and its clients send each other:
 *
 *   client: HELLO    server: WELCOME, then READY once all have come
 *   client: DATA     server: DATA, everyone's; and so on for each allgather
 *
 * The server may say FAILURE in place of any answer. A client whose deadline has passed says
 * TIMEOUT, and the server, which alone knows who is missing, then fails them all. */
#ifndef BOOT_FRAME_H
#define BOOT_FRAME_H

#include "boot/sockets.h"

#include <stdbool.h>

typedef enum {
    FRAME_HELLO = 1,
    FRAME_WELCOME,
    FRAME_READY,
    FRAME_DATA,
    FRAME_TIMEOUT,
    FRAME_FAILURE
} frame_kind;

typedef struct {
    uint32_t kind;
    uint32_t rank, size; /* HELLO */
    uint32_t status;     /* FAILURE */
    uint64_t job;        /* HELLO: the hash of the job's token */
    uint64_t timeout;    /* TIMEOUT: how long the client has waited, in nanoseconds */
    uint64_t length;     /* of what follows: DATA's bytes, FAILURE's sentence */
} frame;

/* On the wire: a mark with the protocol's version, then the fields in order, big-endian. */
enum { FRAME_BYTES = 48 };

void frame_encode(const frame *head, unsigned char wire[FRAME_BYTES]);
/* False for what no rank would send. */
bool frame_decode(const unsigned char wire[FRAME_BYTES], frame *head);

/* Sends a frame and the head->length bytes that follow it. */
socket_result frame_send(int socket, const frame *head, const void *body, int64_t deadline);

#endif
