/* What the host and mailboxes.cu agree on. */
#ifndef CUDASYM_KERNELS_MAILBOXES_H
#define CUDASYM_KERNELS_MAILBOXES_H

#include "protocol.h"

/* A mailbox is a label and then the data. The sender writes all of it. */
typedef struct {
    uint64_t signature, envelope;
    uint32_t withdrawn; /* 0 until the sender has given up, and then its fault_kind */
} mailbox_label;
enum { LABEL_BYTES = 128 };

/* These kernels' number in a fault. */
enum { MAILBOX_KERNEL = KERNEL_COUNT };

/* One piece to or from each rank, this one included. */
typedef struct {
    kernel_arguments call;
    uint64_t mailboxes[RANKS_MAX]; /* 0 where there is no piece */
    uint64_t pieces[RANKS_MAX], bytes[RANKS_MAX];
    uint64_t envelopes[RANKS_MAX]; /* of the whole transfer */
    uint32_t reduces;
} mailbox_arguments;

#endif
