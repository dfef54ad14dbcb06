/* Describes a collective call to another rank, and says how two ranks' calls differ. */
#ifndef FAULT_MISMATCH_H
#define FAULT_MISMATCH_H

#include "runtime/request.h"

/* A hash of the call's list of counts, where every rank has one and the same; else 0. */
uint64_t mismatch_common_counts(const ferry_call *call, int ranks);

/* Of a host or device collective that has begun, or of a closing. */
call_description mismatch_describe(const ferry_request *request);

/* Fails the world if the calls of this rank and of rank `rank` of `comm` differ. */
void mismatch_compare(const ferry_comm *comm, const call_description *mine, int rank,
                      const call_description *theirs);

/* The service mismatch() of plugin.h. */
void mismatch_serve(const ferry_call *mine, int rank, const ferry_call *theirs);

#endif
