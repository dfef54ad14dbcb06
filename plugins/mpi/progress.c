/* Moves an instance along, stops it, and decides whether its ranks may block in MPI together. */
#include "instance.h"

/* While a blocking call waits for a transfer, any other call of MPI delays the news of its end. */
enum { POLLS_A_READING = 8 };

static bool take_in(mpi_instance *self)
{
    self->polls = 0;
    const bool any = receive_progress(self) || self->cleared;
    if (self->cleared)
        send_cleared(self);
    return any;
}

static bool advance(mpi_instance *self)
{
    if (!instance_is_usable(self))
        return false;
    /* First, or requests that all end at their first poll would leave the packets unread. */
    if ((++self->polls >= POLLS_A_READING || self->cleared) && take_in(self))
        return true;
    /* Whoever waited for a send may post the answer's receive before the answer is read. */
    const request_table *under_way = &self->requests;
    if (under_way->count > 0 && requests_progress(self))
        return true;
    return !(under_way->count == 1 && under_way->entries[0].awaited) && take_in(self);
}

bool progress_poll(ferry_instance *instance)
{
    return advance(instance->state);
}

/* MPI has nothing to sleep on, and moves a long message only while it is polled. So new transfers
 * are allowed a millisecond, and the time that they take at 100 MB a second. */
bool progress_wait(mpi_instance *self, ferry_wakeup *wakeup)
{
    request_table *under_way = &self->requests;
    const int64_t now = core->now();
    if (under_way->count == 0) {
        self->busy_until = 0;
    } else if (under_way->recent_bytes > 0) {
        if (self->busy_until < now + MILLISECOND)
            self->busy_until = now + MILLISECOND;
        self->busy_until += 10 * (int64_t)under_way->recent_bytes;
    }
    under_way->recent_bytes = 0;
    under_way->unswept = 0;
    self->polls = POLLS_A_READING;
    wakeup->nanoseconds = MILLISECOND;
    return now > self->busy_until && !self->cleared;
}

void progress_stop(mpi_instance *self)
{
    ferry_instance *served = self->serving;
    if (!served)
        return;
    self->serving = NULL;
    self->cleared = NULL;
    self->stopped_at = core->now();
    const packet_kind last = self->failed ? PACKET_FAILED : PACKET_CLOSED;
    for (int peer = 0; peer < self->peer_count && !library_is_finalized(); peer++)
        packet_send_empty(self, peer, last);
    receive_drop_unexpected(self, served);
    requests_forget_tasks(self);
}

bool progress_is_quiet(const mpi_instance *self)
{
    return self->requests.count == 0 && !self->refused && !self->claiming;
}

bool progress_drain(mpi_instance *self)
{
    advance(self);
    return self->stopped_count == self->peer_count && progress_is_quiet(self);
}

/* Returns PACKET_NONE if the peer has stopped instead. */
static packet_kind await_vote(mpi_instance *self, int peer)
{
    peer_state *from = &self->peers[peer];
    for (const int64_t start = core->now(); !from->vote && !from->stopped && !self->failed;)
        if (!advance(self))
            library_pause(start);
    const packet_kind vote = from->vote;
    from->vote = PACKET_NONE;
    return vote;
}

/* A barrier is not enough: one rank may pass it while another hears of a failure first. So this is
 * a two-phase commit, in which no rank heeds a failure. Its waits are short, since every rank has
 * been in the barrier, and so either comes here or aborts, which sends its last packet. */
bool progress_commit(const ferry_view *view)
{
    mpi_instance *self = instance_of(view);
    if (!self->serving || !instance_is_usable(self))
        return false;
    if (view->rank != 0) {
        packet_send_empty(self, view->peers[0], PACKET_READY);
        return await_vote(self, view->peers[0]) == PACKET_COMMIT;
    }
    bool all_ready = true;
    for (int rank = 1; rank < view->size; rank++)
        all_ready &= await_vote(self, view->peers[rank]) == PACKET_READY;
    for (int rank = 1; rank < view->size; rank++)
        packet_send_empty(self, view->peers[rank], all_ready ? PACKET_COMMIT : PACKET_ROLL_BACK);
    return all_ready;
}

ferry_status progress_commit_to_comm(const ferry_view *view, MPI_Comm *comm)
{
    if (!progress_commit(view))
        return core->error(FERRY_ERR_PEER_LOST, "the world has failed on another rank");
    return library_make_comm(instance_of(view)->payloads, view->size, view->peers, comm);
}
