/* The failure detector, for transports that cannot tell by themselves that a peer is gone. */
#ifndef FAULT_DETECTOR_H
#define FAULT_DETECTOR_H

#include <ferry/plugin.h>

/* The services of these names in plugin.h. */
ferry_status detector_open(ferry_view *view, ferry_detector_terms *terms, ferry_detector **opened);
const ferry_failure *detector_outcome(ferry_detector *self, bool awaited);
void detector_close(ferry_detector *self, const ferry_failure *failure);

#endif
