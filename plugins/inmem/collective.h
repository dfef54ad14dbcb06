/* Runs each view's collectives, one after another, on its board. */
#ifndef INMEM_COLLECTIVE_H
#define INMEM_COLLECTIVE_H

#include "hub.h"

/* The slot of every collective. */
ferry_status inmem_collective(ferry_call *call);
bool inmem_awaits(const ferry_call *call, int rank);
ferry_status inmem_explain(const ferry_call *call, ferry_choice *choice);

bool collective_progress(hub *self);

#endif
