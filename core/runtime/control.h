/* Sends notices: the short messages that the cores of two ranks exchange on a transport's instance.
 * fault/notice.c hears them. */
#ifndef RUNTIME_CONTROL_H
#define RUNTIME_CONTROL_H

#include "runtime/instance.h"

/* A notice's tag holds its kind and a small value. Only three kinds have more to say. */
typedef enum {
    NOTICE_GOODBYE,  /* the sender has finalized */
    NOTICE_FAILURE,  /* a ferry_failure */
    NOTICE_QUESTION, /* see fault/inquiry.h */
    NOTICE_ANSWER,
    NOTICE_SENT, /* see runtime/flow.h */
    NOTICE_CROWDED,
    NOTICE_KINDS = 8
} notice_kind;

enum { NOTICE_VALUE_MAX = FERRY_TAG_MAX / NOTICE_KINDS };

/* Both send nothing to a peer that has gone, in a failed world, or after this rank's goodbye. A
 * lack of memory fails the world. The second copies its bytes. */
void control_send(instance *self, int peer, notice_kind kind, int value);
void control_send_bytes(instance *self, int peer, notice_kind kind, const void *bytes,
                        size_t length);

#endif
