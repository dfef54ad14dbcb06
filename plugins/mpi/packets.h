/* Ferry's messages over MPI's. The core matches them, and MPI only moves bytes.
 *
 *   - An eager message travels whole, in one packet.
 *   - Of a longer one the packet is an RTS, and the payload is sent with it, as messages that MPI
 *     moves from buffer to buffer.
 *   - A synchronous one waits at its sender until a receive has answered its SYNC_RTS with a CTS.
 *     It then goes in one of the other two ways, addressed to that receive.
 *
 * So the receiver knows each length before MPI touches a buffer, which some libraries would
 * overrun, and neither tags nor communicators of Ferry's need any of MPI's. */
#ifndef MPI_PACKETS_H
#define MPI_PACKETS_H

#include <ferry/plugin.h>
#include <mpi.h>

/* A packet's kind is its MPI tag. */
typedef enum {
    PACKET_NONE,
    PACKET_EAGER,
    PACKET_RTS,
    PACKET_MATCHED_EAGER,
    PACKET_MATCHED_RTS,
    PACKET_SYNC_RTS,
    PACKET_CTS,
    /* The rest are empty. These three are for progress_commit(), */
    PACKET_READY,
    PACKET_COMMIT,
    PACKET_ROLL_BACK,
    /* and one of these is the last that a peer sends. */
    PACKET_CLOSED,
    PACKET_FAILED
} packet_kind;

/* A pointer in a packet means something only to the rank that it came from and goes back to. */
typedef union {
    uint64_t envelope;
    ferry_transfer *receive; /* in a MATCHED packet */
} destination;

/* MPI tells its length. Every byte counts towards the cache lines that a short message takes. */
typedef struct {
    destination to;
    char data[];
} eager_packet;

/* The sender chooses the pieces. All have one tag, so the receiver must take a peer's payloads in
 * the order of their RTS. */
typedef struct {
    uint64_t length;
    uint32_t pieces, piece_bytes; /* the last piece may be shorter */
} payload_shape;

typedef struct {
    destination to;
    payload_shape shape;
} rts_packet;

typedef struct {
    uint64_t envelope, length;
    ferry_transfer *send;
} sync_rts_packet;

typedef struct {
    ferry_transfer *send, *receive;
} cts_packet;

static inline uint64_t envelope_pack(const ferry_envelope *envelope)
{
    const uint64_t from =
        (uint64_t)envelope->context << FERRY_RANK_BITS | (uint64_t)envelope->source;
    return from << FERRY_TAG_BITS | (uint64_t)envelope->tag;
}

static inline ferry_envelope envelope_unpack(uint64_t bits)
{
    return (ferry_envelope){
        .context = (uint32_t)(bits >> (FERRY_RANK_BITS + FERRY_TAG_BITS)),
        .source = (int)(bits >> FERRY_TAG_BITS & ((1U << FERRY_RANK_BITS) - 1)),
        .tag = (int)(bits & ((1U << FERRY_TAG_BITS) - 1)),
    };
}

/* What is quickest with each kind of MPI library. A standard-ABI build does not know whose library
 * it will be given, so nothing here may decide whether a result is right. */
#ifdef OPEN_MPI
enum { IS_OPEN_MPI = true };
#else
enum { IS_OPEN_MPI = false };
#endif

enum {
    /* The most that it sends through shared memory without asking the receiver. */
    SLICE_BYTES = IS_OPEN_MPI ? 4000 : 8192,
    /* Between cores that share no cache, any more are slower than one piece. */
    SLICES_USUAL = IS_OPEN_MPI ? 3 : 4,
    /* Open MPI is quickest if a payload is there when its receive is posted, and MPICH if the
     * receive is there when the payload comes. */
    PAYLOAD_FIRST = IS_OPEN_MPI
};

#endif
