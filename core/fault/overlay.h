/* The TCP connections over which ranks watch their neighbors.
 *
 * Rank r is linked to r - 2^level and r + 2^level, round the ring, for every 2^level below the
 * number of ranks: a binomial graph. News crosses it in log N hops, and finds a way round ranks
 * that are stopped or gone. No child process inherits a link, so a link ends with its rank. */
#ifndef FAULT_OVERLAY_H
#define FAULT_OVERLAY_H

#include "base/list.h"
#include "fault/interfaces.h"

#include <ferry/plugin.h>

enum { LINKS_MAX = 2 * FERRY_RANK_BITS };

/* A non-blocking socket that a child of fork() closes. */
typedef struct {
    int descriptor; /* or -1 */
    list link;
} overlay_socket;

typedef struct {
    overlay_socket socket;
    int world_rank;
    char name[128]; /* "rank 3 (host n2, pid 4711)" */
} overlay_link;

/* What each rank tells all others. */
typedef struct {
    uint64_t secret; /* known to the job alone, so it tells a neighbor from a stranger */
    int64_t timeout;
    int32_t port, reserved_port;
} contact;

/* links[level] leads down the ring, and links[levels + level] up. It must not move. */
typedef struct {
    int levels;
    overlay_link links[LINKS_MAX];
    int64_t timeout; /* the longest `timeout` that any rank has, or 0 */
    int64_t link_timeout;

    /* Where ranks differ in their network stacks, survivors may need to call any of them. So these
     * stay, by rank; else they are NULL. Nothing listens at a reserved port before then. */
    address_list *addresses;
    contact *contacts;
    overlay_socket reservation;
} overlay;

/* Collective, and fills in terms->usable. `made` is zeroed; close it whatever this returns. */
ferry_status overlay_connect(ferry_view *view, ferry_detector_terms *terms, overlay *made);
void overlay_close(overlay *made);
/* Makes a TCP connection end, as a link does, once its other host is silent for link_timeout. */
void overlay_keep_alive(const overlay *net, int socket);
/* Returns false with errno set. */
bool overlay_open_socket(overlay_socket *opened, int family, int type);
/* Again does no harm. It keeps errno. */
void overlay_close_socket(overlay_socket *socket);

#endif
