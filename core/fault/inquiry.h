/* A rank that has waited a while asks the awaited ranks what they are doing.
 *
 * That finds mismatched collectives, whose messages never match each other: a question describes
 * the asker's call, and the other rank compares it with its own. It also finds the rank that is
 * really late: an answer says whom that rank waits for, and one that is outside Ferry gives none.
 */
#ifndef FAULT_INQUIRY_H
#define FAULT_INQUIRY_H

#include "fault/awaited.h"
#include "runtime/instance.h"

typedef struct {
    call_description call;            /* its sequence is 0 where the asker is in no collective */
    uint32_t context, askers_context; /* of that call's communicator */
    int32_t askers_rank;              /* in it */
} question;

typedef struct {
    uint64_t sequence;
    uint32_t askers_context;
    int32_t awaits;  /* a world rank, or -1 */
    bool is_past_it; /* it has ended the call in question, or has freed its communicator */
} answer;

/* Makes the world's `inquiries`, which are freed with free(). */
ferry_status inquiry_open(world *w);

/* How long a wait lasts before its first round of questions, and between the later ones. */
int64_t inquiry_delay(const ferry_comm *comm, bool first);
/* Asks for every collective that the core is running, and for `waited`, which may be NULL. */
void inquiry_round(world *w, const ferry_request *waited, int64_t now);
/* The wait that made those rounds has ended. */
void inquiry_end(world *w);

/* Follows the chain of waits from a rank, by answers that have come after `since`, and returns the
 * rank at its end; or -1 while it needs time for more answers. Where the chain is a circle, it sets
 * *deadlock and returns `rank`. */
int inquiry_find_late(const ferry_comm *comm, int rank, int64_t since, bool *deadlock);

void inquiry_hear_question(instance *self, int peer, const question *heard);
void inquiry_hear_answer(instance *self, int peer, const answer *heard);

#endif
