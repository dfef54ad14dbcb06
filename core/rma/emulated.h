/* Emulated RMA: accesses that no plugin carries go as messages, which the target serves whenever
 * it is inside Ferry.
 *
 * An origin sends batches of orders, and the target answers each batch once it has taken effect, in
 * order. Short data travels inside those two messages. A long put or get has a message of its own,
 * straight from and to its place. */
#ifndef RMA_EMULATED_H
#define RMA_EMULATED_H

#include "rma/window.h"
#include "runtime/message.h"

enum { TAG_BATCH, TAG_ANSWER, TAG_PUT, TAG_GET, TAGS_A_WINDOW };
enum { WINDOW_NUMBERS = (FERRY_TAG_MAX + 1) / TAGS_A_WINDOW };
enum { BATCH_BYTES = 16 << 10, ENCLOSED_BYTES_MAX = 4 << 10 };

/* Its operand follows it in the batch, and then what a comparison expects. */
typedef struct {
    uint64_t offset, bytes;
    uint64_t kind;
    ferry_type type;
    ferry_op op;
    void *to; /* the origin's; the target sees only whether it is NULL */
} order;

static inline bool order_is_long(const order *entry)
{
    return entry->kind < ACCESS_UPDATE && entry->bytes > ENCLOSED_BYTES_MAX;
}

/* The room that its data takes in a batch or an answer, which keeps what follows aligned. */
static inline size_t order_room(const order *entry)
{
    return order_is_long(entry) ? 0 : (entry->bytes + alignof(order) - 1) & -alignof(order);
}

static inline size_t order_length(const order *entry)
{
    const size_t operands = entry->kind == ACCESS_COMPARE                           ? 2
                            : entry->kind == ACCESS_GET || entry->op == FERRY_NO_OP ? 0
                                                                                    : 1;
    return sizeof *entry + operands * order_room(entry);
}

static inline size_t order_answer_length(const order *entry)
{
    return entry->to ? order_room(entry) : 0;
}

/* Starts one of the window's messages. The request's `then` follows in any case, maybe at once. */
static inline void emulated_transfer(const ferry_window *window, ferry_request *request,
                                     request_kind kind, void *buffer, size_t bytes, int rank,
                                     int tag)
{
    tag += window->number * TAGS_A_WINDOW;
    if ((kind == REQUEST_SEND
             ? message_send(request, TRAFFIC_WINDOW, buffer, bytes, rank, tag, false)
             : message_receive(request, TRAFFIC_WINDOW, buffer, bytes, rank, tag)) != FERRY_AGAIN)
        request->then(request);
}

/* ---- origin.c ------------------------------------------------------------------------------- */

ferry_status origin_start(ferry_window *window);
/* Once nothing is unfinished. It need not have started. */
void origin_stop(ferry_window *window);
/* Adds an access to its target's batch, which leaves when it is full, or in the next progress. */
ferry_status origin_queue(ferry_window *window, const window_access *access);
void origin_send_all(ferry_window *window);

/* ---- server.c ------------------------------------------------------------------------------- */

ferry_status server_start(ferry_window *window);
/* Waits for the messages that it has started. It need not have started. */
void server_stop(ferry_window *window);

#endif
