/* Starts collectives: on the first plugin that takes the call, or else as a portable algorithm. */
#ifndef COLLECTIVES_COLLECTIVES_H
#define COLLECTIVES_COLLECTIVES_H

#include "runtime/request.h"

/* Declares the [algorithm] settings, which must agree between ranks. */
ferry_status collectives_declare(settings *all, const settings_section **section);

/* Make and free the world's `algorithms`, and a communicator's `engine`. */
ferry_status collectives_open(world *w);
void collectives_close(world *w);
ferry_status collectives_attach(ferry_comm *comm);
void collectives_detach(ferry_comm *comm);

/* Starts request->call, which is filled in as plugin.h says but for its task, sequence and
 * signature. It returns as request_started() does, and waits only to check a blocking call on a
 * device. Any error fails the world, but for FERRY_ERR_UNSUPPORTED and FERRY_ERR_ARGUMENT from a
 * device, which start nothing. */
ferry_status collective_start(ferry_request *request);
/* The same, inlined, for an entry point that has the call's collective as a constant. */
ferry_status collective_start_as(ferry_request *request, ferry_collective collective);

/* If the communicator needs one, starts its closing: a barrier that compares the ranks' last calls,
 * so that one that ran ahead learns of a mismatch. It keeps the communicator alive until its end.
 */
void collectives_start_closing(ferry_comm *comm);

/* For a plan, whose request lives long and whose call is FERRY_PERSISTENT. Persist, with the call
 * at its capacity, sets aside what collective_start() needs for this request, so that it allocates
 * nothing, and plans again only when the counts have changed. */
ferry_status collective_persist(ferry_request *request);
void collective_forget(ferry_request *request);

/* Says who would run the call, which has no buffers. */
ferry_status collective_explain(ferry_comm *comm, ferry_call *call, ferry_choice *choice);

#endif
