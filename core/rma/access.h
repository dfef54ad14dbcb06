/* One access to a window, as an entry point has checked it. */
#ifndef RMA_ACCESS_H
#define RMA_ACCESS_H

#include <ferry/ferry.h>

typedef enum { ACCESS_PUT, ACCESS_GET, ACCESS_UPDATE, ACCESS_COMPARE } access_kind;

enum { ATOMIC_BYTES_MAX = 256 }; /* in one element */

typedef struct {
    access_kind kind;
    int rank;
    size_t offset, bytes;
    const void *from; /* NULL if it only reads */
    void *to;         /* NULL if it fetches nothing */

    /* Of the atomic kinds. No type is FERRY_BOOL. */
    ferry_type type;
    ferry_op op;
    size_t element_bytes;
    const void *expected;
} window_access;

static inline bool access_is_atomic(const window_access *access)
{
    return access->kind >= ACCESS_UPDATE;
}

/* At most `bytes` bytes of an access, after its first `skipped`. */
static inline window_access access_piece(const window_access *whole, size_t skipped, size_t bytes)
{
    window_access piece = *whole;
    piece.offset += skipped;
    piece.bytes = whole->bytes - skipped < bytes ? whole->bytes - skipped : bytes;
    piece.from = whole->from ? (const char *)whole->from + skipped : NULL;
    piece.to = whole->to ? (char *)whole->to + skipped : NULL;
    return piece;
}

#endif
