/* Hands out contexts round and round, so that one is used again as late as can be, after any stray
 * message for it. */
#include "comm/context.h"

#include "base/error.h"
#include "runtime/message.h"

enum { CONTEXT_END = 1 << FERRY_CONTEXT_BITS, NO_CONTEXT = CONTEXT_END };

_Static_assert(2 * COMMUNICATORS_MAX <= CONTEXT_END / CONTEXTS_A_COMM, "a free context is near");

/* The claims are listed in the order in which `next_context` will reach them. So only the first
 * can be in the way, and it then goes to the end. */
static bool next_is_taken(world *w)
{
    if (!w->contexts_wrapped)
        return false;
    ferry_comm *const first = CONTAINER_OF(w->claims.next, ferry_comm, claim);
    if (first->contexts[first->rank] != w->next_context)
        return false;
    list_remove(&first->claim);
    list_append(&w->claims, &first->claim);
    return true;
}

static void sweep(world *w, uint32_t context)
{
    static const traffic unread[] = {TRAFFIC_USER, TRAFFIC_ASIDE, TRAFFIC_MICRO};
    for (size_t i = 0; context != NO_CONTEXT && i < sizeof unread / sizeof *unread; i++)
        message_discard(w, unread[i], context);
}

static void reuse(world *w, uint32_t context)
{
    sweep(w, context);
    for (int i = 0; i < FREED_CONTEXTS; i++)
        if (w->freed_contexts[i] == context)
            w->freed_contexts[i] = NO_CONTEXT;
}

ferry_status context_claim(ferry_comm *comm)
{
    world *const w = comm->world;
    if (w->claim_count == COMMUNICATORS_MAX)
        return error_set(FERRY_ERR_RESOURCE, "a rank can be in %d communicators at most: free some",
                         COMMUNICATORS_MAX);
    for (bool taken = true; taken;) {
        taken = next_is_taken(w);
        comm->contexts[comm->rank] = w->next_context;
        w->next_context = (w->next_context + CONTEXTS_A_COMM) % CONTEXT_END;
        w->contexts_wrapped |= w->next_context == 0;
    }
    if (w->contexts_wrapped)
        reuse(w, comm->contexts[comm->rank]);
    list_append(&w->claims, &comm->claim);
    w->claim_count++;
    return FERRY_OK;
}

/* Other ranks may still be sending, so a context is swept again as later ones are freed. */
void context_sweep(world *w, uint32_t context)
{
    static const uint64_t ages[] = {0, 1, 8, FREED_CONTEXTS - 1};
    const uint64_t now = w->freed_count++;
    w->freed_contexts[now % FREED_CONTEXTS] = context;
    for (size_t i = 0; i < sizeof ages / sizeof *ages && ages[i] <= now; i++)
        sweep(w, w->freed_contexts[(now - ages[i]) % FREED_CONTEXTS]);
}

void context_release(ferry_comm *comm)
{
    if (list_is_empty(&comm->claim))
        return;
    list_remove(&comm->claim);
    comm->world->claim_count--;
}
