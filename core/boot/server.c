/* A rendezvous's server, rank 0: it admits the other ranks, then relays their allgathers. */
#include "base/error.h"
#include "base/text.h"
#include "boot/deadline.h"
#include "boot/frame.h"
#include "boot/rendezvous.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Connections that have not said hello. A new one takes the place of the oldest, so strays cannot
 * crowd out ranks, and a rank that loses its place calls again. */
enum { PENDING = 32 };

/* How much of a connection's next frame has come. */
typedef struct {
    unsigned char wire[FRAME_BYTES];
    size_t head_bytes, body_bytes;
    bool arrived; /* the rank has done its part of this round */
} inbox;

/* Slot 0 is the listener, slots 1 to size - 1 are the clients by rank, and the pending follow. */
typedef struct {
    rendezvous place;
    int size, missing;
    int64_t timeout;
    struct pollfd *sockets;
    inbox *inboxes;
    size_t accepted;
    char refusal[320]; /* the latest, which may be why a rank is missing */
} server;

static void drop(server *self, int slot)
{
    /* A child that another thread has forked shares the socket: shutdown() ends it there too. */
    if (self->sockets[slot].fd >= 0) {
        (void)shutdown(self->sockets[slot].fd, SHUT_RDWR);
        (void)close(self->sockets[slot].fd);
    }
    self->sockets[slot].fd = -1;
    self->inboxes[slot] = (inbox){0};
}

static void send_failure(int socket, ferry_status status, const char *reason)
{
    const frame failure = {.kind = FRAME_FAILURE, .status = status, .length = strlen(reason)};
    (void)frame_send(socket, &failure, reason, AT_ONCE);
}

static ferry_status fail_all(server *self, ferry_status status)
{
    for (int rank = 1; rank < self->size; rank++)
        if (self->sockets[rank].fd >= 0)
            send_failure(self->sockets[rank].fd, status, ferry_last_error());
    return status;
}

static bool is_missing(const void *context, int rank)
{
    const server *self = context;
    return rank > 0 && !self->inboxes[rank].arrived;
}

static ferry_status time_out(const server *self, int64_t timeout)
{
    const ferry_status status =
        deadline_missed(timeout, self->place.at.shown, self->size, is_missing, self);
    if (!self->refusal[0])
        return status;
    return error_set(status, "%s (%s)", ferry_last_error(), self->refusal);
}

static socket_result receive_head(server *self, int slot)
{
    inbox *from = &self->inboxes[slot];
    return socket_receive(self->sockets[slot].fd, from->wire, FRAME_BYTES, &from->head_bytes,
                          AT_ONCE);
}

/* Reads what a client has sent. Its share goes into `all`, which is NULL while ranks are joining.
 */
static ferry_status read_client(server *self, int rank, char *all, size_t bytes)
{
    inbox *from = &self->inboxes[rank];
    frame head;
    socket_result result = receive_head(self, rank);
    if (result != SOCKET_DONE)
        return result == SOCKET_TIMED_OUT ? FERRY_OK : supervisor_report_lost(&self->place, rank);
    if (!frame_decode(from->wire, &head))
        return supervisor_report_lost(&self->place, rank);
    if (head.kind == FRAME_TIMEOUT) {
        from->head_bytes = 0;
        /* The answer that it wanted may have crossed its complaint on the way. */
        const bool is_waiting = from->arrived && self->missing > 0;
        return is_waiting ? time_out(self, (int64_t)head.timeout) : FERRY_OK;
    }
    if (head.kind != FRAME_DATA || from->arrived || !all)
        return supervisor_report_lost(&self->place, rank);
    if (head.length != bytes)
        return error_set(FERRY_ERR_MISMATCH,
                         "start-up: rank %d gave %" PRIu64 " bytes and rank 0 %zu; all ranks must "
                         "run the same version of Ferry",
                         rank, head.length, bytes);
    result = socket_receive(self->sockets[rank].fd, all + (size_t)rank * bytes, bytes,
                            &from->body_bytes, AT_ONCE);
    if (result == SOCKET_DONE) {
        *from = (inbox){.arrived = true};
        self->missing--;
    }
    return result == SOCKET_CLOSED ? supervisor_report_lost(&self->place, rank) : FERRY_OK;
}

/* A refusal fails the caller alone: it may belong to another job. */
static ferry_status check_hello(server *self, const frame *hello)
{
    const bool same_job = hello->job == self->place.job;
    const bool same_size = hello->size == (uint32_t)self->size;
    if (same_job && same_size && !self->inboxes[hello->rank].arrived)
        return FERRY_OK;
    text why = text_in(self->refusal, sizeof self->refusal);
    text_add(&why, "rank 0 refused a rank %" PRIu32 " ", hello->rank);
    if (!same_job)
        text_add(&why, "of another job, as boot.token, MASTER_PORT or the launcher's name for the "
                       "job differs: give each job a port of its own in FERRY_RENDEZVOUS");
    else if (!same_size)
        text_add(&why, "of %" PRIu32 ", since its own job has %d ranks: give all the same size",
                 hello->size, self->size);
    else
        text_add(&why, "because it has one already: give each process a rank of its own");
    return same_job ? FERRY_ERR_MISMATCH : FERRY_ERR_CONFIG;
}

static void read_hello(server *self, int slot)
{
    const int socket = self->sockets[slot].fd;
    const socket_result result = receive_head(self, slot);
    frame hello;
    if (result == SOCKET_TIMED_OUT)
        return;
    if (result == SOCKET_DONE && frame_decode(self->inboxes[slot].wire, &hello) &&
        hello.kind == FRAME_HELLO) {
        const ferry_status admitted = check_hello(self, &hello);
        if (admitted != FERRY_OK) {
            char bytes[ERROR_TEXT_BYTES];
            text reason = text_in(bytes, sizeof bytes);
            text_add(&reason, "start-up at %s: %s", self->place.at.shown, self->refusal);
            log_write(self->place.log, FERRY_LOG_WARNING, "%s", reason.bytes);
            send_failure(socket, admitted, reason.bytes);
        } else if (frame_send(socket, &(frame){.kind = FRAME_WELCOME}, NULL, AT_ONCE) ==
                   SOCKET_DONE) {
            self->sockets[slot].fd = -1;
            self->sockets[hello.rank].fd = socket;
            self->inboxes[hello.rank].arrived = true;
            self->missing--;
        }
    }
    drop(self, slot);
}

static ferry_status accept_pending(server *self)
{
    int connection = -1;
    const ferry_status status = address_accept(&self->place.at, self->sockets[0].fd, &connection);
    if (status != FERRY_OK)
        return status == FERRY_AGAIN ? FERRY_OK : status;
    const int slot = self->size + (int)(self->accepted++ % PENDING);
    drop(self, slot);
    self->sockets[slot].fd = connection;
    read_hello(self, slot);
    return FERRY_OK;
}

/* Waits until every client has arrived: by joining if `all` is NULL, else with its share. */
static ferry_status gather(server *self, char *all, size_t bytes)
{
    const int64_t deadline = deadline_after(self->timeout);
    const bool watches_exits = !all && self->place.exits;
    const int slots = all ? self->size : self->size + PENDING;
    self->missing = self->size - 1;
    for (int rank = 1; rank < self->size; rank++)
        self->inboxes[rank].arrived = false;

    while (self->missing > 0) {
        const int64_t wake = watches_exits ? deadline_after(EXITS_INTERVAL) : NEVER;
        const int ready =
            deadline_poll(self->sockets, (size_t)slots, deadline_earlier(wake, deadline));
        if (ready < 0)
            return error_set(FERRY_ERR_RESOURCE,
                             "start-up: rank 0 cannot watch %d connections; raise ulimit -n",
                             slots);
        for (int slot = 1; slot < slots; slot++) {
            if (self->sockets[slot].revents && slot < self->size)
                TRY(read_client(self, slot, all, bytes));
            else if (self->sockets[slot].revents)
                read_hello(self, slot);
        }
        if (self->sockets[0].revents)
            TRY(accept_pending(self));
        if (ready == 0 && watches_exits)
            TRY(supervisor_check_exits(&self->place));
        if (self->missing > 0 && clock_now() >= deadline)
            return time_out(self, self->timeout);
    }
    return FERRY_OK;
}

/* Every client gets the answer, whichever are gone: the next round, or a transport, finds those. */
static ferry_status answer_all(server *self, const frame *head, const void *body)
{
    ferry_status status = FERRY_OK;
    for (int rank = 1; rank < self->size; rank++) {
        const int64_t deadline = deadline_after(self->timeout);
        if (frame_send(self->sockets[rank].fd, head, body, deadline) != SOCKET_TIMED_OUT)
            continue;
        drop(self, rank); /* it has half a frame */
        status = error_set(FERRY_ERR_TIMEOUT,
                           "start-up: rank %d has not read its data after %g s; " DEADLINE_CURE,
                           rank, deadline_seconds(self->timeout));
    }
    return status;
}

static ferry_status server_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    server *self = boot->state;
    const frame data = {.kind = FRAME_DATA, .length = (size_t)self->size * bytes};
    memmove(all, mine, bytes);
    ferry_status status = gather(self, all, bytes);
    if (status == FERRY_OK)
        status = answer_all(self, &data, all);
    return status == FERRY_OK ? FERRY_OK : fail_all(self, status);
}

static void server_free(server *self)
{
    free(self->sockets);
    free(self->inboxes);
    free(self);
}

static void server_close(ferry_boot *boot)
{
    server *self = boot->state;
    for (int slot = 0; slot < self->size + PENDING; slot++)
        drop(self, slot);
    server_free(self);
}

/* The listener closes before any client goes on, so a client's next world cannot call this one. */
static ferry_status admit_all(server *self)
{
    TRY(address_listen(&self->place.at, &self->sockets[0].fd));
    const ferry_status status = gather(self, NULL, 0);
    drop(self, 0);
    for (int slot = self->size; slot < self->size + PENDING; slot++)
        drop(self, slot);
    TRY(status);
    self->refusal[0] = '\0';
    return answer_all(self, &(frame){.kind = FRAME_READY}, NULL);
}

static ferry_status create(const rendezvous *place, ferry_boot *boot)
{
    const size_t slots = (size_t)boot->size + PENDING;
    server *self = malloc(sizeof *self);
    if (!self)
        return error_memory("start-up");
    *self = (server){.place = *place,
                     .size = boot->size,
                     .timeout = boot->timeout,
                     .sockets = calloc(slots, sizeof *self->sockets),
                     .inboxes = calloc(slots, sizeof *self->inboxes)};
    if (!self->sockets || !self->inboxes) {
        server_free(self);
        return error_memory("start-up");
    }
    for (size_t slot = 0; slot < slots; slot++)
        self->sockets[slot] = (struct pollfd){.fd = -1, .events = POLLIN};
    boot->state = self;
    boot->allgather = server_allgather;
    boot->close = server_close;
    return FERRY_OK;
}

ferry_status server_adopt(ferry_boot *boot)
{
    return create(&ADOPTED_PLACE, boot);
}

void server_seat(ferry_boot *boot, int rank, int connection)
{
    server *self = boot->state;
    self->sockets[rank].fd = connection;
}

ferry_status server_open(const rendezvous *place, ferry_boot *boot)
{
    TRY(create(place, boot));
    server *self = boot->state;
    const ferry_status status = admit_all(self);
    if (status != FERRY_OK) {
        (void)fail_all(self, status);
        server_close(boot);
    }
    return status;
}
