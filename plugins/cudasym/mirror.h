/* Puts and gets between GPUs that cannot reach each other. They are noted, and at the fence carried
 * out on a window of the host communicator, which holds a copy of the device's for that moment. */
#ifndef CUDASYM_MIRROR_H
#define CUDASYM_MIRROR_H

#include "device.h"

/* Zero is one that is not open. */
typedef struct {
    ferry_window *window;
    struct noted_access *noted;
} mirror;

/* These three are collective and block. A close with `failed` is neither. */
ferry_status mirror_open(mirror *self, device *owner, const ferry_region *region);
ferry_status mirror_exchange(mirror *self, device *owner, const ferry_region *region);
void mirror_close(mirror *self, bool failed);

ferry_status mirror_note(mirror *self, const ferry_access *access, bool puts);

#endif
