/* The failure detector, for transports that cannot tell by themselves that a peer is gone. */
#ifndef FAULT_DETECTOR_H
#define FAULT_DETECTOR_H

#include "fault/overlay.h"
#include "runtime/world.h"

/* The services of these names in plugin.h. */
ferry_status detector_open(ferry_view *view, ferry_detector_terms *terms, ferry_detector **opened);
const ferry_failure *detector_outcome(ferry_detector *self, bool awaited);
void detector_close(ferry_detector *self, const ferry_failure *failure);

/* ---- For the survivors of a failure ---- */

/* The one that watches all the world's ranks, or NULL. It lasts as long as the world. */
ferry_detector *detector_of(world *w);
const overlay *detector_overlay(const ferry_detector *self);
/* Adds what the links show of the neighbors to `fates`, which has an entry for each rank. Returns
 * the successor of a neighbor's farewell, unless that is `ignored`; or 0. */
uint64_t detector_survey(ferry_detector *self, unsigned char *fates, uint64_t ignored);
void detector_say_farewell(ferry_detector *self, uint64_t successor);

#endif
