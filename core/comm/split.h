/* Makes communicators from some ranks of another. */
#ifndef COMM_SPLIT_H
#define COMM_SPLIT_H

#include "runtime/request.h"

/* As ferry_comm_split(), of a host communicator. Any error fails the world. */
ferry_status comm_split(ferry_comm *comm, int color, int key, ferry_comm **part);
/* As ferry_comm_idup() of the prepared request's communicator. It returns as request_started()
 * does, and any error fails the world. */
ferry_status comm_start_dup(ferry_request *request, ferry_comm **copy);

/* As ferry_comm_create(), with each of the ranks in range. Any error but a wrong argument fails the
 * world. */
ferry_status comm_create(ferry_comm *parent, const int *ranks, int count, int tag,
                         ferry_comm **created);

#endif
