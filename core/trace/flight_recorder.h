/* A rank's last calls: its collectives, and the program's sends, receives and probes. Recording one
 * costs a few stores, and never reads the clock. */
#ifndef TRACE_FLIGHT_RECORDER_H
#define TRACE_FLIGHT_RECORDER_H

#include "base/log.h"
#include "base/text.h"

enum { RECORDER_CALLS = 8, RECORDER_CANCELLED = UINT8_MAX };

/* Its order keeps a compiler from copying two fields at once, which would stall: they were only
 * just stored, one by one. */
typedef struct {
    uint64_t sequence; /* of a collective */
    int rank;          /* the root, or a message's other side */
    uint8_t kind;      /* a request_kind */
    uint8_t status;    /* a ferry_status, or RECORDER_CANCELLED */
    uint8_t collective, form;
    size_t count; /* of a message, in bytes */
    ferry_op op;
    int tag;
    const ferry_comm *comm; /* NULL once it is freed */
    ferry_type type;
    char op_name[FERRY_OP_NAME_MAX + 1]; /* only if `op` is a user's */
} recorded_call;

typedef struct {
    uint64_t count;                      /* calls are numbered from 1 */
    recorded_call calls[RECORDER_CALLS]; /* by their number, modulo the length */
} flight_recorder;

/* Returns the entry for the caller to fill in. The call's number is the new `count`. */
static inline recorded_call *recorder_add(flight_recorder *past, const ferry_comm *comm,
                                          uint8_t kind)
{
    recorded_call *const entry = &past->calls[++past->count % RECORDER_CALLS];
    entry->comm = comm;
    entry->kind = kind;
    entry->status = FERRY_AGAIN;
    return entry;
}

static inline void recorder_end(flight_recorder *past, uint64_t number, uint8_t status)
{
    if (past->count - number < RECORDER_CALLS)
        past->calls[number % RECORDER_CALLS].status = status;
}

/* The communicator is being freed. */
void recorder_forget(flight_recorder *past, const ferry_comm *comm);

void recorder_log(const flight_recorder *past, const logger *log, ferry_log_level level);
/* Adds "; rank 3 is known to have reached bcast #41 on world", if a call shows that of a world
 * rank. */
void recorder_describe_sighting(text *to, const flight_recorder *past, int rank);

#endif
