/* Fills and empties mailboxes. These kernels wait for nobody: their stream has done that, and the
 * end of a kernel orders its accesses before the stream's next signal. */
#include "mailboxes.h"

#include "greeting.cuh"
#include "move.cuh"

DEVICE Crew whole_grid()
{
    return {block_index() * thread_count() + thread_index(), block_count() * thread_count()};
}

DEVICE Address label_of_thread(const mailbox_arguments &round)
{
    return thread_index() < round.call.ranks ? round.mailboxes[thread_index()] : 0;
}

/* After a failure the stream's signals mean nothing, and a block that posts no data says so. */
KERNEL_OF(ferry_post, mailbox_arguments)
{
    Call call = arguments.call;
    const Address label = label_of_thread(arguments);
    if (!block_agrees(thread_index() != 0 || !alarm_is_raised(call))) {
        const uint32_t kind = load_relaxed(call.alarm + offsetof(kernel_alarm, fault)) & 0xff;
        if (label != 0)
            store_relaxed(label + offsetof(mailbox_label, withdrawn),
                          kind ? kind : uint32_t(FAULT_GONE));
        return;
    }
    if (label != 0 && block_index() == 0)
        store_pack(label, {call.signature, arguments.envelopes[thread_index()]});
    ROLLED
    for (uint32_t rank = 0; rank < call.ranks; rank++)
        copy(arguments.pieces[rank], arguments.mailboxes[rank] + LABEL_BYTES, arguments.bytes[rank],
             whole_grid());
}

/* The label of a sender that has withdrawn may be an old one, unless it has met another call. */
DEVICE bool is_as_expected(Call call, Address label, uint32_t sender, uint64_t envelope)
{
    const Pack sent = load_pack(label);
    const uint32_t withdrawn = load_relaxed(label + offsetof(mailbox_label, withdrawn));
    if (sent.low != call.signature && (withdrawn == 0 || withdrawn == FAULT_MISMATCH))
        raise_mismatch(call, FAULT_MISMATCH, sender, {call.signature, sent.low});
    else if (withdrawn != 0)
        raise_alarm(call, FAULT_GONE, sender);
    else if (sent.high != envelope)
        raise_mismatch(call, FAULT_ENVELOPE, sender, {envelope, sent.high});
    else
        return true;
    return false;
}

KERNEL_OF(ferry_collect, mailbox_arguments)
{
    Call call = arguments.call;
    const uint32_t sender = thread_index();
    const Address label = label_of_thread(arguments);
    if (!block_agrees(
            (sender != 0 || !alarm_is_raised(call)) &&
            (label == 0 || is_as_expected(call, label, sender, arguments.envelopes[sender]))))
        return;
    if (arguments.reduces) {
        move(Peers<RANKS_MAX>{call, arguments.mailboxes, LABEL_BYTES}, One{arguments.pieces[0]},
             arguments.bytes[0], arguments.mailboxes[0], whole_grid());
        return;
    }
    ROLLED
    for (uint32_t rank = 0; rank < call.ranks; rank++)
        copy(arguments.mailboxes[rank] + LABEL_BYTES, arguments.pieces[rank], arguments.bytes[rank],
             whole_grid());
}
