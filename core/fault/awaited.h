/* Works out which ranks a request is waiting for. */
#ifndef FAULT_AWAITED_H
#define FAULT_AWAITED_H

#include "runtime/request.h"

enum { RANKS_NAMED = 4 };

/* The first few of some world ranks. It starts as zeros. */
typedef struct {
    int ranks[RANKS_NAMED];
    int count;
    bool more;
} rank_set;

void rank_set_add(rank_set *set, int rank);

/* Whether a transfer, or a call that a plugin runs, waits for this rank of its communicator. */
bool awaited_by(const ferry_request *request, int rank);
/* Adds the ranks that such a request waits for. */
void awaited_add(rank_set *set, const ferry_request *request);
/* Those that a request waits for, by itself or through its steps. */
rank_set awaited_ranks(const ferry_request *request);

#endif
