/* Ferry's messages over MPI's. The core matches them, and MPI only moves bytes.
 *
 * A short message travels whole, in one packet. Of a long or synchronous one, the packet is only
 * an offer, and the body travels apart. A message that repeats the last has no packet: see runs.h.
 * So the receiver knows each length before MPI touches a buffer, and neither tags nor communicators
 * of Ferry's need any of MPI's. */
#ifndef MPI_PACKETS_H
#define MPI_PACKETS_H

#include "payloads.h"

/* The last two hold only the count of repeats, and nothing follows them. */
enum { PACKET_WHOLE, PACKET_OFFER, PACKET_CLOSED, PACKET_FAILED };

/* With 8 bytes of data, UCX just fits it in a cache line. */
typedef struct {
    uint32_t repeats, length;
    uint64_t envelope;
    char data[];
} whole_packet;

typedef struct {
    uint32_t repeats;
    uint64_t envelope;
    body_shape shape;
} offer_packet;

/* A packet's MPI tag holds its kind and the rest of its news, in two bits each. */
static inline int packet_tag(int kind, run_news news)
{
    return kind | news.opens << 2 | news.invites << 4;
}

static inline int packet_kind(const packet *got)
{
    return got->tag & 3;
}

static inline run_news packet_news(const packet *got)
{
    return (run_news){*(const uint32_t *)got->data, got->tag >> 2 & 3, got->tag >> 4 & 3};
}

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

#endif
