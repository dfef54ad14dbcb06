/* The matching queue, in constant time however many receives and messages wait. */
#include "runtime/match.h"

#include "base/hash.h"
#include "runtime/instance.h"

#include <stdlib.h>

enum { ANY_SOURCE_BIT = 1, ANY_TAG_BIT = 2 };

_Static_assert(sizeof(match_entry[MATCH_PATTERNS]) <= sizeof(((ferry_early *)0)->links),
               "an early message holds an entry for each pattern");

static list *bucket_of(const match_table *table, uint64_t key)
{
    return &table->buckets[hash_word(0, key ^ key >> 29) & (table->bucket_count - 1)];
}

static void table_use(match_table *table, list *buckets, size_t count)
{
    table->buckets = buckets;
    table->bucket_count = count;
    for (size_t i = 0; i < count; i++)
        list_init(&buckets[i]);
}

/* Without the memory to grow, a table only gets slower. */
static RARE void table_grow(match_table *table)
{
    list *const old = table->buckets;
    const size_t old_count = table->bucket_count;
    const size_t count = 4 * old_count;
    list *const buckets = reallocarray(NULL, count, sizeof *buckets);
    if (!buckets)
        return;
    table_use(table, buckets, count);
    for (size_t i = 0; i < old_count; i++)
        LIST_EACH (match_entry, entry, &old[i], link)
            list_append(bucket_of(table, entry->key), &entry->link);
    if (old != table->first_buckets)
        free(old);
}

static void table_add(match_table *table, match_entry *entry)
{
    if (++table->count > table->bucket_count)
        table_grow(table);
    list_append(bucket_of(table, entry->key), &entry->link);
}

static void table_remove(match_table *table, match_entry *entry)
{
    table->count--;
    list_remove(&entry->link);
}

static match_entry *table_find(const match_table *table, uint64_t key)
{
    LIST_EACH (match_entry, entry, bucket_of(table, key), link)
        if (entry->key == key)
            return entry;
    return NULL;
}

static match_entry *first_in(const list *line)
{
    return CONTAINER_OF(line->next, match_entry, link);
}

static int pattern_of(const ferry_envelope *wanted)
{
    return (wanted->source == FERRY_ANY_SOURCE ? ANY_SOURCE_BIT : 0) |
           (wanted->tag == FERRY_ANY_TAG ? ANY_TAG_BIT : 0);
}

static uint64_t key_of(const ferry_envelope *envelope, int pattern)
{
    const uint64_t source = pattern & ANY_SOURCE_BIT ? 0 : (uint64_t)envelope->source;
    const uint64_t tag = pattern & ANY_TAG_BIT ? 0 : (uint64_t)envelope->tag;
    return ((uint64_t)envelope->context << FERRY_RANK_BITS | source) << FERRY_TAG_BITS | tag;
}

static INLINED bool matches(const ferry_envelope *wanted, const ferry_envelope *envelope)
{
    return wanted->context == envelope->context &&
           (LIKELY(wanted->source == envelope->source) || wanted->source == FERRY_ANY_SOURCE) &&
           (LIKELY(wanted->tag == envelope->tag) || wanted->tag == FERRY_ANY_TAG);
}

static match_queue *queue_of(const ferry_transfer *transfer)
{
    return &instance_of(transfer->task.view->instance)->queue;
}

static INLINED ferry_early *take_message(match_queue *queue, ferry_early *early)
{
    match_entry *const entries = (match_entry *)early->links;
    if (LIKELY(!entries[1].item))
        list_remove(&entries[0].link);
    else
        for (int pattern = 0; pattern < MATCH_PATTERNS; pattern++)
            table_remove(&queue->messages[pattern], &entries[pattern]);
    return early;
}

static void index_message(match_queue *queue, ferry_early *early)
{
    match_entry *const entries = (match_entry *)early->links;
    list_remove(&entries[0].link);
    for (int pattern = 0; pattern < MATCH_PATTERNS; pattern++) {
        entries[pattern] = (match_entry){.key = key_of(&early->envelope, pattern), .item = early};
        table_add(&queue->messages[pattern], &entries[pattern]);
    }
}

static ferry_early *oldest_message(match_queue *queue, const ferry_envelope *wanted)
{
    const int pattern = pattern_of(wanted);
    const match_table *const table = &queue->messages[pattern];
    const match_entry *const indexed =
        table->count > 0 ? table_find(table, key_of(wanted, pattern)) : NULL;
    if (indexed)
        return indexed->item;
    while (!list_is_empty(&queue->new_messages)) {
        ferry_early *const early = first_in(&queue->new_messages)->item;
        if (matches(wanted, &early->envelope))
            return early;
        index_message(queue, early);
    }
    return NULL;
}

static INLINED bool has_messages(const match_queue *queue)
{
    return queue->messages[0].count > 0 || !list_is_empty(&queue->new_messages);
}

/* For a queue that has messages: the oldest, if that matches and none is indexed. Or else NULL. */
static INLINED ferry_early *first_message(const match_queue *queue, const ferry_envelope *wanted)
{
    if (UNLIKELY(queue->messages[0].count > 0))
        return NULL;
    ferry_early *const first = first_in(&queue->new_messages)->item;
    return LIKELY(matches(wanted, &first->envelope)) ? first : NULL;
}

static INLINED ferry_transfer *give(ferry_transfer *taker, const ferry_envelope *envelope,
                                    size_t length)
{
    taker->envelope.source = envelope->source;
    taker->envelope.tag = envelope->tag;
    taker->length = length;
    return taker;
}

void match_init(match_queue *queue)
{
    *queue = (match_queue){0};
    list_init(&queue->new_receives);
    list_init(&queue->new_messages);
    for (int i = 0; i < MATCH_PATTERNS; i++) {
        table_use(&queue->receives[i], queue->receives[i].first_buckets, MATCH_FIRST_BUCKETS);
        table_use(&queue->messages[i], queue->messages[i].first_buckets, MATCH_FIRST_BUCKETS);
    }
}

void match_destroy(match_queue *queue)
{
    for (int i = 0; i < MATCH_PATTERNS; i++) {
        if (queue->receives[i].buckets != queue->receives[i].first_buckets)
            free(queue->receives[i].buckets);
        if (queue->messages[i].buckets != queue->messages[i].first_buckets)
            free(queue->messages[i].buckets);
    }
}

static INLINED void add_receive(match_queue *queue, posted_receive *place,
                                const ferry_envelope *wanted, ferry_request *request)
{
    /* Field by field: one load that spans two fresh stores would stall. */
    place->wanted.context = wanted->context;
    place->wanted.source = wanted->source;
    place->wanted.tag = wanted->tag;
    place->entry.item = request;
    place->table = NULL;
    place->waits = true;
    list_append(&queue->new_receives, &place->entry.link);
}

static OUT_OF_LINE void index_receive(match_queue *queue, posted_receive *place)
{
    const int pattern = pattern_of(&place->wanted);
    if (pattern != 0)
        queue->wildcard_kinds |= 1U << place->wanted.context % FERRY_TRAFFIC_KINDS;
    place->entry.key = key_of(&place->wanted, pattern);
    place->order = queue->indexed++;
    place->table = &queue->receives[pattern];
    list_remove(&place->entry.link);
    table_add(place->table, &place->entry);
}

static INLINED bool remove_receive(posted_receive *place)
{
    if (!place->waits)
        return false;
    if (UNLIKELY(place->table))
        place->table->count--;
    list_remove(&place->entry.link);
    place->waits = false;
    return true;
}

static posted_receive *place_of(match_entry *entry)
{
    return CONTAINER_OF(entry, posted_receive, entry);
}

static INLINED bool has_had_wildcards(const match_queue *queue, const ferry_envelope *envelope)
{
    return queue->wildcard_kinds >> envelope->context % FERRY_TRAFFIC_KINDS & 1;
}

static posted_receive *oldest_indexed(const match_queue *queue, const ferry_envelope *envelope)
{
    const int patterns = has_had_wildcards(queue, envelope) ? MATCH_PATTERNS : 1;
    posted_receive *oldest = NULL;
    for (int pattern = 0; pattern < patterns; pattern++) {
        const match_table *const table = &queue->receives[pattern];
        match_entry *const found =
            table->count > 0 ? table_find(table, key_of(envelope, pattern)) : NULL;
        if (found && (!oldest || place_of(found)->order < oldest->order))
            oldest = place_of(found);
    }
    return oldest;
}

static INLINED bool may_be_indexed(const match_queue *queue, const ferry_envelope *envelope)
{
    return has_had_wildcards(queue, envelope) || queue->receives[0].count > 0;
}

static posted_receive *oldest_receive(match_queue *queue, const ferry_envelope *envelope)
{
    posted_receive *const indexed =
        may_be_indexed(queue, envelope) ? oldest_indexed(queue, envelope) : NULL;
    if (indexed)
        return indexed;
    while (!list_is_empty(&queue->new_receives)) {
        posted_receive *const place = place_of(first_in(&queue->new_receives));
        if (matches(&place->wanted, envelope))
            return place;
        index_receive(queue, place);
    }
    return NULL;
}

/* Takes a receive back from the far transport, unless a message has matched it there. */
static OUT_OF_LINE bool claim_from_far(ferry_request *request)
{
    if (!request->comm->transport->slots->cancel(&request->transfer))
        return false;
    request_move(request, request->comm->near);
    return true;
}

static OUT_OF_LINE ferry_transfer *search(match_queue *queue, const ferry_envelope *envelope,
                                          size_t length)
{
    for (posted_receive *place; (place = oldest_receive(queue, envelope));) {
        ferry_request *const request = place->entry.item;
        (void)remove_receive(place);
        if (place != &request->shadow || claim_from_far(request))
            return give(&request->transfer, envelope, length);
    }
    return NULL;
}

/* Usually the first in the line is for this message, or there is none. */
ferry_transfer *match_arrival(ferry_instance *face, const ferry_envelope *envelope, size_t length)
{
    match_queue *const queue = &instance_of(face)->queue;
    if (UNLIKELY(may_be_indexed(queue, envelope)))
        return search(queue, envelope, length);
    if (UNLIKELY(list_is_empty(&queue->new_receives)))
        return NULL;
    posted_receive *const first = place_of(first_in(&queue->new_receives));
    ferry_request *const request = first->entry.item;
    if (UNLIKELY(first == &request->shadow || !matches(&first->wanted, envelope)))
        return search(queue, envelope, length);
    (void)remove_receive(first);
    return give(&request->transfer, envelope, length);
}

void match_post_shadow(ferry_request *request, const ferry_envelope *wanted)
{
    add_receive(&instance_of(request->comm->near->view.instance)->queue, &request->shadow, wanted,
                request);
}

void match_drop_shadow(ferry_request *request)
{
    (void)remove_receive(&request->shadow);
}

void match_keep(ferry_instance *face, ferry_early *early)
{
    match_queue *const queue = &instance_of(face)->queue;
    match_entry *const entries = (match_entry *)early->links;
    entries[0].item = early;
    entries[1].item = NULL; /* until it is indexed */
    list_append(&queue->new_messages, &entries[0].link);
}

static INLINED ferry_early *post(match_queue *queue, ferry_transfer *receive)
{
    ferry_request *const request = request_of(&receive->task);
    add_receive(queue, &request->posted, &receive->envelope, request);
    return NULL;
}

static INLINED ferry_early *take(match_queue *queue, ferry_transfer *receive, ferry_early *early)
{
    (void)give(receive, &early->envelope, early->length);
    return take_message(queue, early);
}

static OUT_OF_LINE ferry_early *take_or_post(match_queue *queue, ferry_transfer *receive)
{
    ferry_early *const early = oldest_message(queue, &receive->envelope);
    return early ? take(queue, receive, early) : post(queue, receive);
}

ferry_early *match_post(ferry_transfer *receive)
{
    match_queue *const queue = queue_of(receive);
    if (LIKELY(!has_messages(queue)))
        return post(queue, receive);
    ferry_early *const first = first_message(queue, &receive->envelope);
    return LIKELY(first) ? take(queue, receive, first) : take_or_post(queue, receive);
}

static OUT_OF_LINE bool peek_further(match_queue *queue, ferry_transfer *probe)
{
    const ferry_early *const early = oldest_message(queue, &probe->envelope);
    return early && give(probe, &early->envelope, early->length);
}

bool match_peek(ferry_transfer *probe)
{
    match_queue *const queue = queue_of(probe);
    if (!has_messages(queue))
        return false;
    const ferry_early *const first = first_message(queue, &probe->envelope);
    return LIKELY(first) ? give(probe, &first->envelope, first->length) != NULL
                         : peek_further(queue, probe);
}

bool match_withdraw(ferry_transfer *receive)
{
    return remove_receive(&request_of(&receive->task)->posted);
}

ferry_early *match_leftover(ferry_instance *face)
{
    match_queue *const queue = &instance_of(face)->queue;
    if (!list_is_empty(&queue->new_messages))
        return take_message(queue, first_in(&queue->new_messages)->item);
    const match_table *const table = &queue->messages[0];
    for (; table->count > 0; queue->sweep++) {
        const list *const bucket = &table->buckets[queue->sweep & (table->bucket_count - 1)];
        if (!list_is_empty(bucket))
            return take_message(queue, first_in(bucket)->item);
    }
    return NULL;
}
