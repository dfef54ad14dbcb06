/* Collective access in two phases (Thakur, Gropp and Lusk, 1999): the ranks exchange their short
 * runs, so that the file sees long ones.
 *
 * The file is cut into stripes, which are dealt in turn to some ranks, the aggregators. Each rank
 * sends each aggregator a stream of requests, in the order of the stripes. A request lists runs in
 * one stripe, brings their data if it is a write, and names the stripe of the next; the first is
 * empty. An aggregator merges its streams, serves one stripe at a time, and at the end tells every
 * rank how it has fared. It is all one compound request, which needs a buffer for each stream and
 * three for an aggregator, however long the data is. */
#ifndef MPI_FILES_TWO_PHASE_H
#define MPI_FILES_TWO_PHASE_H

#include "files/storage.h"

typedef struct two_phase two_phase;

/* Collective, and never blocks. The views must ascend, and a read must end within the file. The
 * data's type must last until the end. */
int two_phase_start(const open_file *file, direction way, span data, size_t position,
                    two_phase **started, ferry_request **whole);
/* Once the request has ended with `status`. It frees the access. */
int two_phase_end(two_phase *ended, ferry_status status);

/* ---- Between two_phase.c and aggregator.c --------------------------------------------------- */

enum { STRIPE_BYTES = 1 << 20, REQUEST_BYTES = 1 << 20, MOST_GROUPS = 4096 };
enum { TAG_REQUEST, TAG_REPLY, TAG_OUTCOME, TAGS_OF_ACCESS };

#define FIRST_STRIPE (-1) /* of the empty request */
#define NO_STRIPE INT64_MAX
#define WAYS_DIFFER (-1) /* in place of an errno */

/* Evenly spaced runs in a stripe. */
typedef struct {
    uint32_t offset, stride, bytes, count;
} run_group;

typedef struct {
    int64_t next_stripe;
    direction way;
    uint32_t group_count;
    run_group groups[]; /* which ascend, and are followed by a write's data */
} stripe_request;

/* What the two sides of an access on one rank share. Their steps run under ferry_lock(). */
typedef struct {
    const open_file *file;
    direction way;
    int first_tag;
    ferry_request *whole;
} access_context;

typedef struct aggregator aggregator;

/* NULL if memory has run out. */
aggregator *aggregator_create(const access_context *access);
void aggregator_start(aggregator *created);
void aggregator_free(aggregator *ended);

void access_send(const access_context *access, const void *buffer, size_t bytes, int rank, int tag,
                 ferry_step_ended then, void *context);
void access_receive(const access_context *access, void *buffer, size_t bytes, int rank, int tag,
                    ferry_step_ended then, void *context);

#endif
