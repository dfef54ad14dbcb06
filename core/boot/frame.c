/* Encodes and decodes the frames of a rendezvous. */
#include "boot/frame.h"

#include "base/error.h"

#include <string.h>

enum { MARK_BYTES = 8, SHORT_BODY_BYTES = ERROR_TEXT_BYTES };

static const unsigned char mark[MARK_BYTES] = {'F', 'e', 'r', 'r', 'y', 0, 0, 1};

static unsigned char *put(unsigned char *at, uint64_t value, int bytes)
{
    while (bytes-- > 0)
        *at++ = (unsigned char)(value >> (8 * bytes));
    return at;
}

static uint64_t take(const unsigned char **at, int bytes)
{
    uint64_t value = 0;
    while (bytes-- > 0)
        value = value << 8 | *(*at)++;
    return value;
}

void frame_encode(const frame *head, unsigned char wire[FRAME_BYTES])
{
    memcpy(wire, mark, MARK_BYTES);
    unsigned char *at = put(wire + MARK_BYTES, head->kind, 4);
    at = put(at, head->rank, 4);
    at = put(at, head->size, 4);
    at = put(at, head->status, 4);
    at = put(at, head->job, 8);
    at = put(at, head->timeout, 8);
    (void)put(at, head->length, 8);
}

bool frame_decode(const unsigned char wire[FRAME_BYTES], frame *head)
{
    const unsigned char *at = wire + MARK_BYTES;
    head->kind = (uint32_t)take(&at, 4);
    head->rank = (uint32_t)take(&at, 4);
    head->size = (uint32_t)take(&at, 4);
    head->status = (uint32_t)take(&at, 4);
    head->job = take(&at, 8);
    head->timeout = take(&at, 8);
    head->length = take(&at, 8);
    if (memcmp(wire, mark, MARK_BYTES) != 0)
        return false;
    switch (head->kind) {
    case FRAME_HELLO:
        return head->length == 0 && head->rank > 0 && head->rank < head->size;
    case FRAME_WELCOME:
    case FRAME_READY:
    case FRAME_TIMEOUT:
        return head->length == 0 && head->timeout <= INT64_MAX;
    case FRAME_DATA:
        return true;
    case FRAME_FAILURE:
        return head->length < ERROR_TEXT_BYTES && head->status > FERRY_AGAIN &&
               head->status <= FERRY_ERR_TRANSPORT;
    default:
        return false;
    }
}

/* A short frame goes in one piece, so that its reader wakes once. */
socket_result frame_send(int socket, const frame *head, const void *body, int64_t deadline)
{
    unsigned char wire[FRAME_BYTES + SHORT_BODY_BYTES];
    const size_t attached = head->length <= SHORT_BODY_BYTES ? head->length : 0;
    frame_encode(head, wire);
    if (attached > 0)
        memcpy(wire + FRAME_BYTES, body, attached);
    const socket_result result = socket_send(socket, wire, FRAME_BYTES + attached, deadline);
    if (result != SOCKET_DONE || attached == head->length)
        return result;
    return socket_send(socket, body, head->length, deadline);
}
