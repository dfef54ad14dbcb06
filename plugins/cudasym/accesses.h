/* A window's puts and gets, which wait for its next fence. In the stream they would be out of
 * reach, and could land in a rank that has failed since. */
#ifndef CUDASYM_ACCESSES_H
#define CUDASYM_ACCESSES_H

#include "device.h"

typedef struct noted_access {
    struct noted_access *next;
    void *on_device;
    size_t bytes, offset;
    int rank;
    bool puts;
    char on_host[]; /* room for the data, unless the ranks share their windows */
} noted_access;

ferry_status accesses_note(noted_access **list, const ferry_access *access, bool puts);
void accesses_forget(noted_access **list);

/* Copies from GPU to GPU, and is done when it returns. A rank that has gone fails the world. */
ferry_status accesses_run(const noted_access *list, device *owner, const symmetric *window);

#endif
