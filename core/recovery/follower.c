/* Attends a meeting that another rank leads, as a survivor or as a newcomer. */
#include "recovery/meeting.h"

#include "base/error.h"
#include "boot/deadline.h"
#include "boot/rendezvous.h"

#include <stdlib.h>
#include <unistd.h>

/* A leader that is slower is passed over for now: it may be stopped. */
#define WELCOME_PATIENCE (1 * SECOND)

/* Returns the answer's kind, or 0 for none. */
static int greet(int connection, uint64_t secret, int rank, int64_t deadline)
{
    const message hello = {.kind = SAID_HELLO, .secret = secret, .rank = rank};
    message answer = {0};
    return socket_send(connection, &hello, sizeof hello, deadline) == SOCKET_DONE &&
                   socket_receive(connection, &answer, sizeof answer, &(size_t){0}, deadline) ==
                       SOCKET_DONE
               ? answer.kind
               : 0;
}

int follower_find_leader(census *known)
{
    const world *const w = known->world;
    for (int rank = 0; rank < w->rank; rank++) {
        const int connection = known->fates[rank] == FATE_GONE ? -1 : census_dial(known, rank);
        if (connection < 0)
            continue;
        if (greet(connection, meeting_secret(known), w->rank, deadline_after(WELCOME_PATIENCE)) ==
            SAID_WELCOME)
            return connection;
        (void)close(connection);
    }
    return -1;
}

static bool is_plausible(const meeting *self)
{
    const verdict *const said = &self->decided;
    return said->rank > 0 && said->rank < said->size && said->size <= 1 << FERRY_RANK_BITS &&
           said->old_size > 0 && said->old_size <= 1 << FERRY_RANK_BITS &&
           (!self->known || said->old_size == self->known->world->size);
}

/* The verdict has begun to come, or the connection has ended. It is closed unless this succeeds. */
static ferry_status hear_verdict(meeting *self, int connection)
{
    const int64_t deadline = deadline_after(self->patience);
    ferry_status status = FERRY_AGAIN;
    self->fates = NULL;
    if (socket_receive(connection, &self->decided, sizeof self->decided, &(size_t){0}, deadline) ==
            SOCKET_DONE &&
        is_plausible(self)) {
        const size_t bytes = (size_t)self->decided.old_size;
        self->boot = (ferry_boot){
            .rank = self->decided.rank, .size = self->decided.size, .timeout = self->patience};
        self->fates = malloc(bytes);
        if (!self->fates)
            status = error_memory("the list of survivors");
        else if (socket_receive(connection, self->fates, bytes, &(size_t){0}, deadline) ==
                 SOCKET_DONE)
            status = client_adopt(connection, &self->boot);
    }
    if (status != FERRY_OK) {
        free(self->fates);
        (void)close(connection);
    }
    return status;
}

static bool is_readable(int connection, int64_t deadline)
{
    return deadline_poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, deadline) > 0;
}

/* Reports may cross the verdict, so an empty message ends them once that has come. */
static void report_news(const census *known, int connection, unsigned char *told, int64_t deadline)
{
    for (int rank = 0; rank < known->world->size; rank++) {
        const message news = {.kind = SAID_REPORT, .rank = rank, .fate = known->fates[rank]};
        if (told[rank] != known->fates[rank])
            (void)socket_send(connection, &news, sizeof news, deadline);
        told[rank] = known->fates[rank];
    }
}

/* The leader may have begun a moment ago, and itself waits for `patience` and for newcomers. One
 * that takes longer still has been stopped, and is passed over. */
static ferry_status await_verdict(meeting *self, int connection, unsigned char *told)
{
    const int64_t since = clock_now();
    const int64_t longest = self->patience ? 2 * self->patience + self->invited.wait : 0;
    const int64_t deadline = deadline_after(longest);
    do {
        if (!census_update(self->known) || clock_now() > deadline)
            return FERRY_AGAIN;
        report_news(self->known, connection, told, deadline);
    } while (!is_readable(connection, meeting_next_look(since)));
    (void)socket_send(connection, &(message){0}, sizeof(message), deadline);
    return FERRY_OK;
}

ferry_status follower_run(meeting *self, int connection)
{
    unsigned char *const told = calloc((size_t)self->known->world->size, 1);
    const ferry_status status =
        told ? await_verdict(self, connection, told) : error_memory("the list of survivors");
    free(told);
    if (status == FERRY_OK)
        return hear_verdict(self, connection);
    (void)close(connection);
    return status;
}

ferry_status follower_run_as_newcomer(meeting *self, int64_t deadline)
{
    const address *const at = &self->invited.at;
    for (const int64_t since = clock_now(); clock_now() < deadline;) {
        int connection = -1;
        const ferry_status reached = address_connect(at, deadline, &connection);
        if (reached != FERRY_AGAIN) {
            TRY(reached);
            const int answer = greet(connection, self->invited.secret, NEWCOMER, deadline);
            if (answer == SAID_WELCOME && is_readable(connection, deadline))
                return hear_verdict(self, connection);
            (void)close(connection);
            if (answer == SAID_REFUSAL)
                return error_set(FERRY_ERR_CONFIG,
                                 "the job at %s has another secret; give this process the one "
                                 "that the job gave to ferry_grow()",
                                 at->shown);
            (void)error_set(FERRY_AGAIN, "%s",
                            answer == SAID_WELCOME ? "it is still waiting for other newcomers"
                                                   : "it has not admitted this process");
        }
        (void)deadline_poll(NULL, 0, meeting_next_look(since));
    }
    return error_set(FERRY_ERR_TIMEOUT,
                     "no job has finished a ferry_grow() at %s within %g s (%s); raise "
                     "boot.timeout to wait longer",
                     at->shown, deadline_seconds(self->patience), ferry_last_error());
}
