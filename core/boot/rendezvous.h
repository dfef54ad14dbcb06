/* A rendezvous: rank 0 is the server, and every other rank a client that connects to it. */
#ifndef BOOT_RENDEZVOUS_H
#define BOOT_RENDEZVOUS_H

#include "base/clock.h"
#include "base/log.h"
#include "boot/sockets.h"

typedef struct {
    address at;
    uint64_t job;      /* the hash of boot.token, and of the launcher's names for the job */
    const char *exits; /* under `ferry run`, the file that names the first rank to end; else NULL */
    const logger *log;
} rendezvous;

/* How often a rank that is waiting for others to come asks whether one has exited. */
#define EXITS_INTERVAL (20 * MILLISECOND)

/* FERRY_ERR_PEER_LOST if a rank has ended. That dooms a world which is not yet complete. */
ferry_status supervisor_check_exits(const rendezvous *place);

/* The error for a rank whose connection has broken. Under `ferry run` it first waits briefly for
 * the supervisor: a dying rank's socket closes before it is reaped, and a survivor that exited in
 * between would be taken for the first to fail. */
ferry_status supervisor_report_lost(const rendezvous *place, int rank);

/* Each takes a boot with its rank and size set, and returns once all ranks have come. */
ferry_status server_open(const rendezvous *place, ferry_boot *boot);
ferry_status client_open(const rendezvous *place, ferry_boot *boot);

/* The same over connections that have been made otherwise. The server takes over one for each other
 * rank from server_seat(), and the client its own if it succeeds. */
ferry_status server_adopt(ferry_boot *boot);
void server_seat(ferry_boot *boot, int rank, int connection);
ferry_status client_adopt(int connection, ferry_boot *boot);

#define ADOPTED_PLACE ((rendezvous){.at.shown = "the survivors' meeting"})

#endif
