/* NCCL does not compare the ranks' calls: where they differ it hangs, or gives a wrong result. So
 * the ranks compare them on the host, while the GPUs run them. */
#ifndef NCCL_COMPARISON_H
#define NCCL_COMPARISON_H

#include <ferry/plugin.h>

/* One rank's collective. */
typedef struct {
    uint64_t signature, sequence, count;
    uint32_t collective, form, type, op;
    int32_t root, rank;
    bool captured;
    char op_name[FERRY_OP_NAME_MAX + 1];
} call_note;

/* What an allreduce makes of all ranks' collectives. */
typedef struct {
    call_note sides[2]; /* two that differ, if any do */
    /* The hashes of all sends, less those of all receives: by length, and by number. */
    uint64_t lengths, numbers;
} verdict;

/* One message of a group. Its sender tells its receiver of it. */
typedef struct {
    ferry_request *request;
    int rank;
    bool sends;
    struct {
        uint64_t bytes, number;
        int32_t tag, captured;
    } mine, theirs;
} message_note;

/* It starts as zeros, may be used again once it has ended, and stays in place meanwhile. */
typedef struct {
    const char *what; /* the collective's name, or "group" */
    ferry_request *request;
    verdict all;
    message_note *messages;
    size_t count, capacity, tested;
} comparison;

/* What a communicator's comparisons share. NCCL matches a pair's messages by their order alone,
 * whether they are a group's or a collective's shares. So both ends number them. */
typedef struct {
    ferry_op merge;        /* of verdicts */
    uint64_t (*counts)[2]; /* for each rank, the messages received from it and sent to it */
} comparer;

/* It starts as zeros, and must be closed even if it fails to open. */
ferry_status comparer_open(comparer *self, int ranks);
void comparer_close(comparer *self);

/* `entries` are the collective's shares as messages, or none. */
ferry_status comparison_start_call(comparison *self, comparer *by, const ferry_call *call,
                                   const ferry_group_entry *entries, size_t count, bool captured);
ferry_status comparison_start_group(comparison *self, comparer *by, const ferry_view *view,
                                    const ferry_group_entry *entries, size_t count, bool captured);

/* FERRY_OK, the world's failure, which a difference is, or FERRY_AGAIN. Then *awaited is the world
 * rank that has yet to make the call, or -1 if that is not known. */
ferry_status comparison_test(comparison *self, const ferry_view *view, int *awaited);
/* Unless it has ended, the world must have failed. */
void comparison_free(comparison *self);

#endif
