/* Groups: ordered sets of the world's ranks. */
#ifndef MPI_COMMUNICATORS_GROUP_H
#define MPI_COMMUNICATORS_GROUP_H

#include "base/entry.h"

/* A view of an array that something else owns. */
typedef struct {
    int size;
    const int *world_ranks;
} members;

int group_find(MPI_Group handle, members *found);
int group_create(members listed, MPI_Group *newgroup);

/* This process's rank among them, or MPI_UNDEFINED. */
int members_own_rank(members listed);
/* For each rank of the world, its rank among them or MPI_UNDEFINED. The caller frees the array. */
int members_invert(members listed, int **ranks);
/* MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int members_compare(members first, members second, int *result);

#endif
