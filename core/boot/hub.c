/* A rendezvous as rank 0 runs it: it admits the other ranks, then relays their allgathers. */
#include "base/error.h"
#include "base/text.h"
#include "boot/deadline.h"
#include "boot/frame.h"
#include "boot/meeting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Connections that have not said hello. A new one takes the place of the oldest, so strays cannot
 * crowd out ranks, and a rank that loses its place calls again. */
enum { STRANGERS = 32 };

/* How much of a connection's next frame has come. */
typedef struct {
    unsigned char wire[FRAME_BYTES];
    size_t head_bytes, body_bytes;
    bool arrived; /* the rank has done its part of this round */
} inbox;

/* Slot 0 is the listener, slots 1 to size - 1 are the spokes by rank, and the strangers follow. */
typedef struct {
    meeting place;
    int size, missing;
    int64_t timeout;
    struct pollfd *sockets;
    inbox *inboxes;
    size_t accepted;
    char refusal[320]; /* the latest, which may be why a rank is missing */
} hub;

static void drop(hub *self, int slot)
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

static ferry_status fail_all(hub *self, ferry_status status)
{
    for (int rank = 1; rank < self->size; rank++)
        if (self->sockets[rank].fd >= 0)
            send_failure(self->sockets[rank].fd, status, ferry_last_error());
    return status;
}

static bool is_missing(const void *context, int rank)
{
    const hub *self = context;
    return rank > 0 && !self->inboxes[rank].arrived;
}

static ferry_status time_out(const hub *self, int64_t timeout)
{
    const ferry_status status =
        deadline_missed(timeout, self->place.at.shown, self->size, is_missing, self);
    if (!self->refusal[0])
        return status;
    return error_set(status, "%s (%s)", ferry_last_error(), self->refusal);
}

static stream_result receive_head(hub *self, int slot)
{
    inbox *from = &self->inboxes[slot];
    return stream_receive(self->sockets[slot].fd, from->wire, FRAME_BYTES, &from->head_bytes,
                          AT_ONCE);
}

/* Reads what a spoke has sent. Its share goes into `all`, which is NULL while ranks are joining. */
static ferry_status hear_spoke(hub *self, int rank, char *all, size_t bytes)
{
    inbox *from = &self->inboxes[rank];
    frame head;
    stream_result result = receive_head(self, rank);
    if (result != STREAM_DONE)
        return result == STREAM_LATE ? FERRY_OK : meeting_lose(&self->place, rank);
    if (!frame_decode(from->wire, &head))
        return meeting_lose(&self->place, rank);
    if (head.kind == FRAME_IMPATIENT) {
        from->head_bytes = 0;
        /* The answer that it wanted may have crossed its complaint on the way. */
        const bool is_waiting = from->arrived && self->missing > 0;
        return is_waiting ? time_out(self, (int64_t)head.timeout) : FERRY_OK;
    }
    if (head.kind != FRAME_DATA || from->arrived || !all)
        return meeting_lose(&self->place, rank);
    if (head.length != bytes)
        return error_set(FERRY_ERR_MISMATCH,
                         "start-up: rank %d gave %" PRIu64 " bytes and rank 0 %zu; all ranks must "
                         "run the same version of Ferry",
                         rank, head.length, bytes);
    result = stream_receive(self->sockets[rank].fd, all + (size_t)rank * bytes, bytes,
                            &from->body_bytes, AT_ONCE);
    if (result == STREAM_DONE) {
        *from = (inbox){.arrived = true};
        self->missing--;
    }
    return result == STREAM_CLOSED ? meeting_lose(&self->place, rank) : FERRY_OK;
}

/* A refusal fails the caller alone: it may belong to another job. */
static ferry_status judge(hub *self, const frame *hello)
{
    const bool same_job = hello->job == self->place.job;
    const bool same_size = hello->size == (uint32_t)self->size;
    if (same_job && same_size && !self->inboxes[hello->rank].arrived)
        return FERRY_OK;
    text why = text_in(self->refusal, sizeof self->refusal);
    text_add(&why, "rank 0 refused a rank %" PRIu32 " ", hello->rank);
    if (!same_job)
        text_add(&why, "of another job: give all ranks of a job the same boot.token, and each "
                       "job a port of its own");
    else if (!same_size)
        text_add(&why, "of %" PRIu32 ", since its own job has %d ranks: give all the same size",
                 hello->size, self->size);
    else
        text_add(&why, "because it has one already: give each process a rank of its own");
    return same_job ? FERRY_ERR_MISMATCH : FERRY_ERR_CONFIG;
}

static void hear_stranger(hub *self, int slot)
{
    const int socket = self->sockets[slot].fd;
    const stream_result result = receive_head(self, slot);
    frame hello;
    if (result == STREAM_LATE)
        return;
    if (result == STREAM_DONE && frame_decode(self->inboxes[slot].wire, &hello) &&
        hello.kind == FRAME_HELLO) {
        const ferry_status verdict = judge(self, &hello);
        if (verdict != FERRY_OK) {
            char bytes[ERROR_TEXT_BYTES];
            text reason = text_in(bytes, sizeof bytes);
            text_add(&reason, "start-up at %s: %s", self->place.at.shown, self->refusal);
            log_write(self->place.log, FERRY_LOG_WARNING, "%s", reason.bytes);
            send_failure(socket, verdict, reason.bytes);
        } else if (frame_send(socket, &(frame){.kind = FRAME_WELCOME}, NULL, AT_ONCE) ==
                   STREAM_DONE) {
            self->sockets[slot].fd = -1;
            self->sockets[hello.rank].fd = socket;
            self->inboxes[hello.rank].arrived = true;
            self->missing--;
        }
    }
    drop(self, slot);
}

static ferry_status accept_stranger(hub *self)
{
    int connection = -1;
    const ferry_status status = address_accept(&self->place.at, self->sockets[0].fd, &connection);
    if (status != FERRY_OK)
        return status == FERRY_AGAIN ? FERRY_OK : status;
    const int slot = self->size + (int)(self->accepted++ % STRANGERS);
    drop(self, slot);
    self->sockets[slot].fd = connection;
    hear_stranger(self, slot);
    return FERRY_OK;
}

/* Waits until every spoke has arrived: by joining if `all` is NULL, else with its share. */
static ferry_status gather(hub *self, char *all, size_t bytes)
{
    const int64_t deadline = deadline_after(self->timeout);
    const bool follows_news = !all && self->place.news;
    const int slots = all ? self->size : self->size + STRANGERS;
    self->missing = self->size - 1;
    for (int rank = 1; rank < self->size; rank++)
        self->inboxes[rank].arrived = false;

    while (self->missing > 0) {
        const int64_t wake = follows_news ? deadline_after(NEWS_INTERVAL) : NEVER;
        const int ready =
            deadline_poll(self->sockets, (size_t)slots, deadline_earlier(wake, deadline));
        if (ready < 0)
            return error_set(FERRY_ERR_RESOURCE,
                             "start-up: rank 0 cannot watch %d connections; raise ulimit -n",
                             slots);
        for (int slot = 1; slot < slots; slot++) {
            if (self->sockets[slot].revents && slot < self->size)
                TRY(hear_spoke(self, slot, all, bytes));
            else if (self->sockets[slot].revents)
                hear_stranger(self, slot);
        }
        if (self->sockets[0].revents)
            TRY(accept_stranger(self));
        if (ready == 0 && follows_news)
            TRY(meeting_check_news(&self->place));
        if (self->missing > 0 && clock_now() >= deadline)
            return time_out(self, self->timeout);
    }
    return FERRY_OK;
}

/* Every spoke gets the answer, whichever are gone: the next round, or a transport, finds those. */
static ferry_status answer_all(hub *self, const frame *head, const void *body)
{
    ferry_status status = FERRY_OK;
    for (int rank = 1; rank < self->size; rank++) {
        const int64_t deadline = deadline_after(self->timeout);
        if (frame_send(self->sockets[rank].fd, head, body, deadline) != STREAM_LATE)
            continue;
        drop(self, rank); /* it has half a frame */
        status = error_set(FERRY_ERR_TIMEOUT,
                           "start-up: rank %d has not read its data after %g s; " DEADLINE_CURE,
                           rank, deadline_seconds(self->timeout));
    }
    return status;
}

static ferry_status hub_allgather(ferry_boot *boot, const void *mine, void *all, size_t bytes)
{
    hub *self = boot->state;
    const frame data = {.kind = FRAME_DATA, .length = (size_t)self->size * bytes};
    memmove(all, mine, bytes);
    ferry_status status = gather(self, all, bytes);
    if (status == FERRY_OK)
        status = answer_all(self, &data, all);
    return status == FERRY_OK ? FERRY_OK : fail_all(self, status);
}

static void hub_free(hub *self)
{
    free(self->sockets);
    free(self->inboxes);
    free(self);
}

static void hub_close(ferry_boot *boot)
{
    hub *self = boot->state;
    for (int slot = 0; slot < self->size + STRANGERS; slot++)
        drop(self, slot);
    hub_free(self);
}

/* The listener closes before any spoke goes on, so a spoke's next world cannot call this one. */
static ferry_status admit_all(hub *self)
{
    TRY(address_listen(&self->place.at, &self->sockets[0].fd));
    const ferry_status status = gather(self, NULL, 0);
    drop(self, 0);
    for (int slot = self->size; slot < self->size + STRANGERS; slot++)
        drop(self, slot);
    TRY(status);
    self->refusal[0] = '\0';
    return answer_all(self, &(frame){.kind = FRAME_READY}, NULL);
}

ferry_status hub_open(const meeting *place, ferry_boot *boot)
{
    const size_t slots = (size_t)boot->size + STRANGERS;
    hub *self = malloc(sizeof *self);
    if (!self)
        return error_memory("start-up");
    *self = (hub){.place = *place,
                  .size = boot->size,
                  .timeout = boot->timeout,
                  .sockets = calloc(slots, sizeof *self->sockets),
                  .inboxes = calloc(slots, sizeof *self->inboxes)};
    if (!self->sockets || !self->inboxes) {
        hub_free(self);
        return error_memory("start-up");
    }
    for (size_t slot = 0; slot < slots; slot++)
        self->sockets[slot] = (struct pollfd){.fd = -1, .events = POLLIN};
    boot->state = self;
    boot->allgather = hub_allgather;
    boot->close = hub_close;

    const ferry_status status = admit_all(self);
    if (status != FERRY_OK) {
        (void)fail_all(self, status);
        hub_close(boot);
    }
    return status;
}
