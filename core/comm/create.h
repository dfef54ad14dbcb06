/* Makes and unmakes communicators. */
#ifndef COMM_CREATE_H
#define COMM_CREATE_H

#include "runtime/bootstrap.h"

/* Local: a communicator of these world ranks (NULL for all) that no plugin serves yet. */
ferry_status comm_allocate(world *w, int size, const int *world_ranks, const char *name,
                           ferry_comm **created);
/* Collective over `all`, who are its ranks: makes it ready for use on the host. */
ferry_status comm_establish(bootstrap_group *all, ferry_comm *comm);

/* Collective over `ranks`, which are those of `among`'s carrier and include this one: both of the
 * above. They talk by `among`'s kind of traffic and tag. */
ferry_status comm_derive(const bootstrap_group *among, int size, const int *ranks, const char *name,
                         bool hidden, ferry_comm **created);

/* Frees its memory, whoever still refers to it. Its plugins are detached. */
void comm_deallocate(ferry_comm *comm);

#endif
