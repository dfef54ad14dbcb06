/* `check = on`: the ranks compare their calls before any of them starts. */
#ifndef COLLECTIVES_CHECK_H
#define COLLECTIVES_CHECK_H

#include "collectives/schedule.h"
#include "runtime/request.h"

/* Builds a schedule that ends on no rank unless the calls of all agree. */
void check_build(const ferry_comm *comm, const ferry_call *call, schedule *s);

/* Compares a call on a device with the other ranks', and fails the world if they differ. Only for a
 * blocking call does it wait; any other is compared as the ranks' descriptions arrive. It leaves
 * out the counts that only the two ends of a block know. */
void check_on_device(ferry_request *request);
/* Frees those that were still running when their world ended. */
void check_abandon(list *comparisons);

/* The schedule's two steps of its own. A comparison that finds a difference fails the world. */
void check_describe(const ferry_request *request, size_t count, void *to);
void check_compare(const ferry_request *request, size_t count, int peer, const void *from);

#endif
