/* A rendezvous: rank 0 is the hub, and every other rank a spoke that connects to it. */
#ifndef BOOT_MEETING_H
#define BOOT_MEETING_H

#include "base/clock.h"
#include "base/log.h"
#include "boot/address.h"

typedef struct {
    address at;
    uint64_t job;     /* the hash of the token */
    const char *news; /* under `ferry run`, the file that names the first rank to end; else NULL */
    const logger *log;
} meeting;

/* How often a rank that is waiting for others to come reads the news. */
#define NEWS_INTERVAL (20 * MILLISECOND)

/* FERRY_ERR_PEER_LOST if a rank has ended. That dooms a world which is not yet complete. */
ferry_status meeting_check_news(const meeting *place);

/* The error for a rank whose connection has broken. Under `ferry run` it first waits briefly for
 * the news: a dying rank's socket closes before it is reaped, and a survivor that exited in between
 * would be taken for the first to fail. */
ferry_status meeting_lose(const meeting *place, int rank);

/* Each takes a boot with its rank and size set, and returns once all ranks have come. */
ferry_status hub_open(const meeting *place, ferry_boot *boot);
ferry_status spoke_open(const meeting *place, ferry_boot *boot);

#endif
