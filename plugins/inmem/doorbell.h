/* Datagram sockets with abstract names, which leave no file. A rank sleeps on one, and needs no
 * descriptor for each peer that it wakes. */
#ifndef INMEM_DOORBELL_H
#define INMEM_DOORBELL_H

#include "common.h"

typedef struct {
    uint32_t length;
    char bytes[12];
} doorbell_name;

/* Returns the socket, or -1 with errno set. */
int doorbell_open(doorbell_name *name);

/* A ring means no more than "look again", so a stranger's does no harm. */
void doorbell_ring(int own, const doorbell_name *name);
void doorbell_silence(int own);

/* Passes a descriptor, with a secret by which the receiver tells it from a stranger's. Neither
 * waits. They return false and -1 with errno set. */
bool doorbell_give(int own, const doorbell_name *name, uint64_t secret, int descriptor);
int doorbell_take(int own, uint64_t secret);

#endif
