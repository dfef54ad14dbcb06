/* A meeting of the survivors, and of any newcomers. The lowest survivor that answers leads it.
 *
 *   caller: HELLO                       leader: WELCOME, or REFUSAL to a newcomer
 *   survivor: a REPORT for each rank    leader: VERDICT, and then a fate for each old rank
 *             that it learns more of
 *
 * The same connections then carry the new world's start-up, as a rendezvous does. */
#ifndef RECOVERY_MEETING_H
#define RECOVERY_MEETING_H

#include "base/clock.h"
#include "recovery/census.h"

typedef enum { SAID_HELLO = 1, SAID_WELCOME, SAID_REFUSAL, SAID_REPORT } message_kind;

enum { NEWCOMER = -1 };

/* How often a rank that waits looks round: soon at first, and then so seldom at most. */
#define LONGEST_NAP (20 * MILLISECOND)

static inline int64_t meeting_next_look(int64_t since)
{
    const int64_t now = clock_now();
    const int64_t nap = MILLISECOND + (now - since) / 8;
    return now + (nap < LONGEST_NAP ? nap : LONGEST_NAP);
}

typedef struct {
    uint64_t secret; /* HELLO */
    int32_t rank;    /* HELLO: the caller's old rank, or NEWCOMER; REPORT: whose fate it is */
    uint16_t kind, fate;
} message;

typedef struct {
    int32_t generation, old_size, size, rank; /* of the new world, and the receiver's rank there */
    ferry_failure objection;                  /* why the leader can admit no newcomers */
} verdict;

/* The terms on which newcomers are admitted. */
typedef struct {
    address at;
    uint64_t secret;
    int ranks;     /* that the new world should have; 0 admits nobody */
    int64_t wait;  /* for newcomers, once the survivors are settled */
    int64_t until; /* the end of that wait, or 0 before it has begun */
} invitation;

typedef struct {
    census *known; /* NULL for a newcomer */
    invitation invited;
    int64_t patience; /* boot.timeout */

    /* The result. After FERRY_OK the caller frees `fates` and closes `boot`. */
    verdict decided;
    unsigned char *fates;
    ferry_boot boot;
} meeting;

static inline uint64_t meeting_secret(const census *known)
{
    return known->net ? known->net->contacts[0].secret : known->world->identity;
}

/* These return FERRY_AGAIN if there is no verdict, and the rank must look at its census again. */

/* Leads, unless or until a lower rank is found to. */
ferry_status meeting_attend(meeting *self);

/* ---- follower.c ---- */

/* Returns a connection to the lowest rank below this one that leads, or -1. */
int follower_find_leader(census *known);
/* Takes over the connection. */
ferry_status follower_run(meeting *self, int connection);
/* Calls the invitation's address until a leader has given its verdict, or the deadline has come. */
ferry_status follower_run_as_newcomer(meeting *self, int64_t deadline);

#endif
