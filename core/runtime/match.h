/* The matching queue: receives that wait for messages, and messages that wait for receives. */
#ifndef RUNTIME_MATCH_H
#define RUNTIME_MATCH_H

#include "base/list.h"

#include <ferry/plugin.h>

/* A receive's pattern says which of source and tag are wildcards. */
enum { MATCH_PATTERNS = 4, MATCH_FIRST_BUCKETS = 8 };

typedef struct {
    list link;
    uint64_t key;
    void *item;
} match_entry;

/* A hash table in which the entries of one key keep their order. */
typedef struct {
    size_t count, bucket_count;
    list *buckets;
    list first_buckets[MATCH_FIRST_BUCKETS];
} match_table;

/* A receive's place in a queue. */
typedef struct {
    match_entry entry;  /* which has a key only once it is indexed */
    uint64_t order;     /* among the indexed receives, for choosing between patterns */
    match_table *table; /* the one that indexes it, or NULL */
    ferry_envelope wanted;
    bool waits; /* it is in the queue */
} posted_receive;

/* Most programs match in order, so a new entry only joins a line. It is indexed when a search
 * passes it over, and so all indexed entries are older than all in the line.
 *
 * A receive is indexed in the table of its own pattern. An early message is in all four, so that
 * whatever looks for it needs one look-up. */
typedef struct {
    list new_receives, new_messages;
    match_table receives[MATCH_PATTERNS], messages[MATCH_PATTERNS];
    uint64_t indexed;        /* receives, so far */
    unsigned wildcard_kinds; /* a bit for each kind of traffic that has had a wildcard indexed */
    size_t sweep;            /* the bucket where match_leftover() last found a message */
} match_queue;

void match_init(match_queue *queue);
void match_destroy(match_queue *queue);

/* For a receive from any rank that its far transport has: puts a shadow in the near one's queue,
 * and takes that out again if it is still there. */
void match_post_shadow(ferry_request *request, const ferry_envelope *wanted);
void match_drop_shadow(ferry_request *request);

/* The services of plugin.h. */
ferry_transfer *match_arrival(ferry_instance *face, const ferry_envelope *envelope, size_t length);
void match_keep(ferry_instance *face, ferry_early *early);
ferry_early *match_post(ferry_transfer *receive);
bool match_peek(ferry_transfer *probe);
bool match_withdraw(ferry_transfer *receive);
ferry_early *match_leftover(ferry_instance *face);

#endif
