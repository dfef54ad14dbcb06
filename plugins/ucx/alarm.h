/* A flag that the ranks of a host share, and that a rank raises before it takes its buffers back.
 *
 * UCX's fastest path on a host has the receiver read the sender's buffer, and no sender can stop a
 * read. So the receiver looks at the flag afterwards, and believes the data only if it is still
 * down. The fence in alarm_raise() keeps the flag ahead of all later writes to the buffer; it pairs
 * with the one in alarm_is_raised(), which keeps the look behind the read. */
#ifndef UCX_ALARM_H
#define UCX_ALARM_H

#include <ferry/plugin.h>

#include <stdatomic.h>

typedef atomic_bool host_alarm;

/* Collective, from open(). Either every rank gets one, or all get NULL: where no two ranks share a
 * host, or some cannot share memory. The rest of the calls take NULL for a flag that stays down. */
ferry_status alarm_open(ferry_view *view, host_alarm **opened);
void alarm_close(host_alarm *flag);

static inline void alarm_raise(host_alarm *flag)
{
    if (flag)
        atomic_store_explicit(flag, true, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
}

static inline bool alarm_is_raised(host_alarm *flag)
{
    atomic_thread_fence(memory_order_acquire);
    return flag && atomic_load_explicit(flag, memory_order_relaxed);
}

#endif
