/* A rank's last calls: its collectives, and the program's sends, receives and probes. They explain
 * a failure, and all of them go to the trace if there is one. */
#ifndef RUNTIME_HISTORY_H
#define RUNTIME_HISTORY_H

#include "base/text.h"

enum { HISTORY_CALLS = 8 };

/* It outlives its request and its communicator. */
typedef struct {
    uint64_t sequence; /* of a collective */
    size_t count;      /* of a message, in bytes */
    ferry_collective collective;
    ferry_form form;
    ferry_type type;
    ferry_op op;
    int rank; /* the root, or a message's other side */
    int tag;
    uint32_t context; /* which finds the communicator, while there is one */
    ferry_status status;
    unsigned char kind; /* a request_kind */
    bool cancelled;
} past_call;

typedef struct {
    uint64_t count;                 /* calls are numbered from 1 */
    past_call calls[HISTORY_CALLS]; /* by their number, modulo the length */
} history;

struct world;

/* The request is described, and about to start. One that is recorded gets a `number`. */
void history_begin_call(ferry_request *request);
void history_begin_transfer(ferry_request *request);
/* For a request with a `number`, which it loses. */
void history_end(ferry_request *request, bool cancelled);

void history_log(const struct world *w, ferry_log_level level);
/* Adds "; rank 3 was last seen in bcast #41 on world", if these calls show that of a world rank. */
void history_describe_sighting(text *to, const struct world *w, int rank);

#endif
