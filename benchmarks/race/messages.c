/* Patterns of messages between two ranks at a time. */
#include "race.h"

enum { BURST = 48, RIGHTWARD = 0, LEFTWARD = 1 };

/* Ranks pair off, and an odd one out rests. */
static bool has_partner(const heat *now)
{
    return (now->rank ^ 1) < now->size;
}

static void bounce(const heat *now, bool synchronous)
{
    const int partner = now->rank ^ 1;
    for (int sender = 0; sender < 2 && has_partner(now); sender++) {
        if (now->rank % 2 != sender) {
            layer_recv(now->on, now->out, now->count, partner, 0);
            read_share(now, now->out, now->count, 0, partner);
            continue;
        }
        write_share(now, now->in, now->count, 0);
        if (synchronous)
            layer_ssend(now->on, now->in, now->count, partner, 0);
        else
            layer_send(now->on, now->in, now->count, partner, 0);
    }
}

static void pingpong(heat *now)
{
    bounce(now, false);
}

static void pingpong_ssend(heat *now)
{
    bounce(now, true);
}

/* Ranks poll for micro messages, and in MPI with iprobe. */
static void pingpong_micro(heat *now)
{
    const int partner = now->rank ^ 1;
    for (int sender = 0; sender < 2 && has_partner(now); sender++) {
        if (now->rank % 2 == sender) {
            write_share(now, now->in, now->count, 0);
            layer_micro_send(now->on, now->in, now->count, partner);
            continue;
        }
        while (!layer_micro_recv(now->on, now->out, now->count)) {
        }
        read_share(now, now->out, now->count, 0, partner);
    }
}

static void sendrecv(heat *now)
{
    write_share(now, now->in, now->count, 0);
    layer_sendrecv(now->on, now->in, now->right, now->out, now->left, now->count);
    read_share(now, now->out, now->count, 0, now->left);
}

/* ---- Halo exchanges in a ring: a direction is also a share and a tag ------------------------ */

static int ahead(const heat *now, int way)
{
    return way == RIGHTWARD ? now->right : now->left;
}

static int behind(const heat *now, int way)
{
    return way == RIGHTWARD ? now->left : now->right;
}

static void start_halo(heat *now)
{
    for (int way = RIGHTWARD; way <= LEFTWARD; way++)
        layer_irecv(now->on, share_of(now, now->out, way), now->count, behind(now, way), way,
                    &now->requests[way]);
    for (int way = RIGHTWARD; way <= LEFTWARD; way++) {
        float *const edge = share_of(now, now->in, way);
        write_share(now, edge, now->count, way);
        layer_isend(now->on, edge, now->count, ahead(now, way), way, &now->requests[2 + way]);
    }
}

static void read_halo(const heat *now)
{
    for (int way = RIGHTWARD; way <= LEFTWARD; way++)
        read_share(now, share_of(now, now->out, way), now->count, way, behind(now, way));
}

static void finish_halo(heat *now)
{
    layer_waitall(4, now->requests);
    read_halo(now);
}

static void halo(heat *now)
{
    start_halo(now);
    finish_halo(now);
}

static void halo_overlap(heat *now)
{
    start_halo(now);
    compute(now);
    finish_halo(now);
}

static void halo_late(heat *now)
{
    if (now->turn % now->size == now->rank)
        compute(now);
    halo(now);
}

static void halo_test(heat *now)
{
    start_halo(now);
    for (int ended = 0; ended < 4;)
        ended += layer_test(&now->requests[ended]);
    read_halo(now);
}

#ifdef HAS_MPI_Send_init
static void begin_persistent(heat *now)
{
    for (int way = RIGHTWARD; way <= LEFTWARD; way++) {
        MPI_Recv_init(share_of(now, now->out, way), FLOATS(now->count), behind(now, way), way,
                      now->on, &now->requests[way]);
        MPI_Send_init(share_of(now, now->in, way), FLOATS(now->count), ahead(now, way), way,
                      now->on, &now->requests[2 + way]);
    }
}

static void halo_persistent(heat *now)
{
    MPI_Startall(2, now->requests);
    for (int way = RIGHTWARD; way <= LEFTWARD; way++) {
        write_share(now, share_of(now, now->in, way), now->count, way);
        MPI_Start(&now->requests[2 + way]);
    }
    finish_halo(now);
}

static void end_persistent(heat *now)
{
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&now->requests[i]);
}
#endif

/* ---- Many messages -------------------------------------------------------------------------- */

/* One of a pair sends a burst, and the other answers with an empty message. */
static void burst(heat *now)
{
    const int partner = now->rank ^ 1;
    const bool sends = now->rank % 2 == 0;
    if (!has_partner(now))
        return;
    for (int i = 0; i < BURST; i++) {
        float *const data = share_of(now, sends ? now->in : now->out, i);
        if (sends) {
            write_share(now, data, now->count, i);
            layer_isend(now->on, data, now->count, partner, i, &now->requests[i]);
        } else {
            layer_irecv(now->on, data, now->count, partner, i, &now->requests[i]);
        }
    }
    layer_waitall(BURST, now->requests);
    if (sends) {
        layer_recv(now->on, now->out, 0, partner, 0);
        return;
    }
    for (int i = 0; i < BURST; i++)
        read_share(now, share_of(now, now->out, i), now->count, i, partner);
    layer_send(now->on, now->in, 0, partner, 0);
}

/* Rank 0 probes for any worker, receives its result and gives it new work. The tag keeps a quick
 * worker's next result out of this turn. */
static void master(heat *now)
{
    const int tag = now->turn % 2;
    if (now->rank != 0) {
        write_share(now, now->in, now->count, 0);
        layer_send(now->on, now->in, now->count, 0, tag);
        layer_recv(now->on, now->out, now->count, 0, tag);
        read_share(now, now->out, now->count, now->rank, 0);
        return;
    }
    for (int served = 1; served < now->size; served++) {
        size_t count = 0;
        const int worker = layer_probe_any(now->on, tag, &count);
        layer_recv(now->on, now->out, count, worker, tag);
        read_share(now, now->out, now->count, 0, worker);
        write_share(now, now->in, now->count, worker);
        layer_send(now->on, now->in, now->count, worker, tag);
    }
}

/* Every rank sends to all others, and reads their messages as they come. */
static void waitany(heat *now)
{
    const int others = now->size - 1;
    for (int i = 0; i < others; i++) {
        const int peer = (now->rank + 1 + i) % now->size;
        float *const data = share_of(now, now->in, i);
        layer_irecv(now->on, share_of(now, now->out, i), now->count, peer, 0, &now->requests[i]);
        write_share(now, data, now->count, peer);
        layer_isend(now->on, data, now->count, peer, 0, &now->requests[others + i]);
    }
    for (int left = others; left > 0; left--) {
        const int i = layer_waitany(others, now->requests);
        const int peer = (now->rank + 1 + i) % now->size;
        read_share(now, share_of(now, now->out, i), now->count, now->rank, peer);
    }
    layer_waitall(others, now->requests + others);
}

static const pattern patterns[] = {
    {"pingpong", pingpong, .shares = 1, .lengths = 4},
    {"pingpong-ssend", pingpong_ssend, .shares = 1, .lengths = 2},
    {"pingpong-micro", pingpong_micro, .shares = 1, .lengths = 2, .longest = 4096},
    {"sendrecv", sendrecv, .shares = 1, .lengths = 4},
    {"halo", halo, .shares = 2, .lengths = 4},
    {"halo-overlap", halo_overlap, .shares = 2, .lengths = 4},
    {"halo-late", halo_late, .shares = 2, .lengths = 2},
    {"halo-test", halo_test, .shares = 2, .lengths = 2},
#ifdef HAS_MPI_Send_init
    {"halo-persistent", halo_persistent, .shares = 2, .lengths = 4, begin_persistent,
     end_persistent},
#endif
    {"burst", burst, .shares = BURST, .lengths = 4, .longest = 60000},
    {"master", master, .shares = 1, .lengths = 4},
    {"waitany", waitany, .shares = SHARE_A_RANK, .lengths = 4},
    {0},
};

const subject messages = {"messages", .patterns = patterns};
