/* A flag that the ranks of a host share, and that a rank raises before it takes its buffers back.
 *
 * On a host a rank copies a peer's window or send buffer by itself, and the peer cannot stop that.
 * So it first claims what it may touch, and then looks at the flag. The peer raises the flag, and
 * then waits while such a claim stands and its rank lives. Both sides' accesses are sequentially
 * consistent, so at least one sees the other. No claim outlasts a slot. */
#ifndef UCX_ALARM_H
#define UCX_ALARM_H

#include "blinded.h"

#include <ferry/plugin.h>

#include <stdatomic.h>

/* What a rank touches, if not the windows of one peer. */
enum { TOUCHES_NOTHING = -1, TOUCHES_SENDS = -2 };

typedef struct {
    _Alignas(64) atomic_int touches; /* written by its rank alone */
    int peer;
} alarm_claim;

typedef struct {
    atomic_bool raised;
    alarm_claim claims[];
} alarm_page;

typedef struct {
    alarm_page *page;
    alarm_claim *own;
    int ranks;        /* of this host */
    int descriptor;   /* of the page, if there is one */
    blinded *blinded; /* to end the reads that UCX has queued when the flag is raised */
} host_alarm;

/* Collective, from open(). Either every rank gets a page, or none does: where no two ranks share a
 * host, or some cannot share memory or be blinded. Without one, the flag stays down. */
ferry_status alarm_open(ferry_view *view, host_alarm *alarm);
void alarm_close(host_alarm *alarm);

/* Returns once no peer can touch this rank's windows, or the buffers of its sends. `sends_to` says
 * whether a peer has any of those to read. */
void alarm_raise(const host_alarm *alarm, const ferry_instance *instance,
                 bool (*sends_to)(const ferry_instance *instance, int peer));

/* Copies to or from a peer's window, or gives up and returns false once the flag is raised. It
 * needs a page. */
bool alarm_copy(const host_alarm *alarm, int peer, char *to, const char *from, size_t bytes);

static inline bool alarm_is_raised(const host_alarm *alarm)
{
    return alarm->page && atomic_load(&alarm->page->raised);
}

static inline void alarm_claim_end(const host_alarm *alarm)
{
    atomic_store_explicit(&alarm->own->touches, TOUCHES_NOTHING, memory_order_release);
}

/* Returns false, and claims nothing, if the flag is raised. It needs a page. */
static inline bool alarm_claim_begin(const host_alarm *alarm, int touches)
{
    atomic_store(&alarm->own->touches, touches);
    if (!alarm_is_raised(alarm))
        return true;
    alarm_claim_end(alarm);
    return false;
}

#endif
