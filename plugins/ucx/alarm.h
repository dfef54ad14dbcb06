/* A flag that the ranks of a host share, and that a rank raises before it takes its buffers back.
 *
 * On a host a rank copies a peer's window or send buffer by itself, and the peer cannot stop that.
 * So it first takes a lock of its own, says whose memory it may touch, and looks at the flag. The
 * peer raises the flag, and then waits while such a claim stands. Both sides' accesses are
 * sequentially consistent, so at least one sees the other. No lock is held outside a slot. */
#ifndef UCX_ALARM_H
#define UCX_ALARM_H

#include <ferry/plugin.h>

#include <pthread.h>
#include <stdatomic.h>

/* What a rank touches, if not the windows of one peer. */
enum { TOUCHES_NOTHING = -1, TOUCHES_SENDS = -2 };

typedef struct {
    _Alignas(64) pthread_mutex_t lock; /* robust, so a dead rank holds nobody up */
    atomic_int touches;                /* written by its rank alone */
    int peer;
} alarm_claim;

typedef struct {
    atomic_bool raised;
    alarm_claim claims[];
} alarm_page;

typedef struct {
    alarm_page *page;
    int ranks, local_rank; /* of this host */
} host_alarm;

/* Collective, from open(). Either every rank gets a page, or none does: where no two ranks share a
 * host, or some cannot share memory. Without one, the flag stays down. */
ferry_status alarm_open(ferry_view *view, host_alarm *alarm);
void alarm_close(host_alarm *alarm);

/* Returns once no peer can touch this rank's windows, or the buffers of its sends. `sends_to` says
 * whether a peer has any of those to read. */
void alarm_raise(const host_alarm *alarm, const ferry_instance *instance,
                 bool (*sends_to)(const ferry_instance *instance, int peer));

/* These three need a page. The first returns false, and claims nothing, if the flag is raised. */
bool alarm_claim_begin(const host_alarm *alarm, int touches);
void alarm_claim_end(const host_alarm *alarm);
/* Copies to or from a peer's window. Returns false if it gave up, since the flag is raised. */
bool alarm_copy(const host_alarm *alarm, int peer, char *to, const char *from, size_t bytes);

static inline bool alarm_is_raised(const host_alarm *alarm)
{
    return alarm->page && atomic_load(&alarm->page->raised);
}

#endif
