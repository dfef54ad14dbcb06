/* Tells when a rank may enter one of MPI's blocking collectives.
 *
 * Nothing of Ferry's moves while a rank is in there, and a peer may need it to move before it can
 * follow. So a rank with other work outstanding waits outside until all ranks have arrived. To keep
 * that free for the idle, arriving is only a store to a counter, which the busy read through a
 * window. Where there is no window, all ranks wait for a non-blocking barrier instead. */
#ifndef MPI_ARRIVALS_H
#define MPI_ARRIVALS_H

#include "instance.h"

typedef struct arrivals arrivals;

/* Collective: sets link->arrivals, if the ranks are to use the blocking collectives. The link
 * frees it. */
ferry_status arrivals_open(mpi_link *link, ferry_view *view);

/* The slots attach, detach and awaits. */
ferry_status arrivals_attach(ferry_view *view);
void arrivals_detach(ferry_view *view);
bool arrivals_awaits(const ferry_call *call, int rank);

/* Calls `enter` with a communicator of the view's ranks, now or from a later progress, and returns
 * as a slot does. */
typedef ferry_status (*blocking_entry)(const ferry_call *call, MPI_Comm comm);
ferry_status arrivals_arrive(ferry_call *call, blocking_entry enter);

#endif
