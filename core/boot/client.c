/* A rendezvous's client: it connects to rank 0, and has its allgathers relayed there. */
#include "base/error.h"
#include "boot/deadline.h"
#include "boot/frame.h"
#include "boot/rendezvous.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* How long past its deadline a client waits to be told who is missing. */
#define ANSWER_GRACE (2 * SECOND)
#define SHORTEST_NAP (50 * MICROSECOND)
#define LONGEST_NAP (200 * MILLISECOND)

typedef struct {
    rendezvous place;
    int connection;
    int64_t timeout, deadline;
    bool welcome; /* until then, a connection that breaks is tried again */
} client;

static ferry_status explain(const client *self, socket_result result)
{
    if (result == SOCKET_DONE)
        return FERRY_OK;
    if (result == SOCKET_TIMED_OUT)
        return error_set(FERRY_ERR_TIMEOUT,
                         "start-up: rank 0 has not answered at %s after %g s; " DEADLINE_CURE,
                         self->place.at.shown, deadline_seconds(self->timeout));
    if (!self->welcome)
        return error_set(FERRY_AGAIN, "the connection was closed");
    return supervisor_report_lost(&self->place, 0);
}

static ferry_status receive_body(const client *self, void *body, size_t bytes)
{
    size_t received = 0;
    return explain(self, socket_receive(self->connection, body, bytes, &received,
                                        deadline_after(self->timeout)));
}

static socket_result receive_head(const client *self, unsigned char wire[FRAME_BYTES])
{
    size_t received = 0;
    const socket_result result =
        socket_receive(self->connection, wire, FRAME_BYTES, &received, self->deadline);
    if (result != SOCKET_TIMED_OUT || !self->welcome)
        return result;
    const frame timed_out = {.kind = FRAME_TIMEOUT, .timeout = (uint64_t)self->timeout};
    (void)frame_send(self->connection, &timed_out, NULL, AT_ONCE);
    return socket_receive(self->connection, wire, FRAME_BYTES, &received,
                          deadline_after(ANSWER_GRACE));
}

static ferry_status receive(const client *self, frame_kind kind, void *body, size_t bytes)
{
    unsigned char wire[FRAME_BYTES];
    frame head;
    TRY(explain(self, receive_head(self, wire)));
    const bool is_frame = frame_decode(wire, &head);
    if (is_frame && head.kind == FRAME_FAILURE) {
        char reason[ERROR_TEXT_BYTES] = "";
        TRY(receive_body(self, reason, head.length));
        return error_set((ferry_status)head.status, "%s", reason);
    }
    /* TCP connects a socket to itself if it happens to be given the port that it calls. */
    if (is_frame && head.kind == FRAME_HELLO && !self->welcome)
        return explain(self, SOCKET_CLOSED);
    if (!is_frame || head.kind != kind || head.length != bytes)
        return error_set(FERRY_ERR_CONFIG,
                         "start-up: what answers at %s is not rank 0 of a Ferry job; give all "
                         "ranks a free port on rank 0's host in FERRY_RENDEZVOUS",
                         self->place.at.shown);
    return receive_body(self, body, bytes);
}

/* Where the server has hung up, its reason may still wait to be read. */
static ferry_status ask(const client *self, const frame *question, const void *body,
                        frame_kind answer, void *answer_body, size_t answer_bytes)
{
    if (frame_send(self->connection, question, body, self->deadline) == SOCKET_TIMED_OUT)
        return explain(self, SOCKET_TIMED_OUT);
    return receive(self, answer, answer_body, answer_bytes);
}

static void hang_up(client *self)
{
    if (self->connection >= 0)
        (void)close(self->connection);
    self->connection = -1;
}

/* Rank 0 may start last. Naps grow with the wait, so they add an eighth to it at most. */
static ferry_status reach_server(client *self, const frame *hello)
{
    const int64_t start = clock_now();
    for (;;) {
        ferry_status status = address_connect(&self->place.at, self->deadline, &self->connection);
        if (status == FERRY_OK)
            status = ask(self, hello, NULL, FRAME_WELCOME, NULL, 0);
        if (status != FERRY_AGAIN)
            return status;
        hang_up(self);
        TRY(supervisor_check_exits(&self->place));
        const int64_t now = clock_now();
        if (now >= self->deadline)
            return error_set(FERRY_ERR_TIMEOUT,
                             "start-up: rank 0 of %" PRIu32
                             " has not arrived at %s after %g s (%s); " DEADLINE_CURE,
                             hello->size, self->place.at.shown, deadline_seconds(self->timeout),
                             ferry_last_error());
        const int64_t nap = deadline_earlier(SHORTEST_NAP + (now - start) / 8, LONGEST_NAP);
        (void)deadline_poll(NULL, 0, deadline_earlier(now + nap, self->deadline));
    }
}

static ferry_status client_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    client *self = boot->state;
    const frame data = {.kind = FRAME_DATA, .length = bytes};
    self->deadline = deadline_after(self->timeout);
    return ask(self, &data, mine, FRAME_DATA, all, (size_t)boot->size * bytes);
}

static void client_close(ferry_boot *boot)
{
    hang_up(boot->state);
    free(boot->state);
}

static ferry_status create(const rendezvous *place, int connection, ferry_boot *boot)
{
    client *self = malloc(sizeof *self);
    if (!self)
        return error_memory("start-up");
    *self = (client){.place = *place,
                     .connection = connection,
                     .welcome = connection >= 0,
                     .timeout = boot->timeout,
                     .deadline = deadline_after(boot->timeout)};
    boot->state = self;
    boot->allgather = client_allgather;
    boot->close = client_close;
    return FERRY_OK;
}

ferry_status client_adopt(int connection, ferry_boot *boot)
{
    return create(&ADOPTED_PLACE, connection, boot);
}

ferry_status client_open(const rendezvous *place, ferry_boot *boot)
{
    TRY(create(place, -1, boot));
    client *self = boot->state;
    const frame hello = {.kind = FRAME_HELLO,
                         .rank = (uint32_t)boot->rank,
                         .size = (uint32_t)boot->size,
                         .job = place->job};
    ferry_status status = reach_server(self, &hello);
    if (status == FERRY_OK) {
        self->welcome = true;
        status = receive(self, FRAME_READY, NULL, 0);
    }
    if (status != FERRY_OK)
        client_close(boot);
    return status;
}
