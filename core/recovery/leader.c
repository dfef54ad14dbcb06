/* Leads a meeting: admits whoever calls, pools their evidence, and says who goes on. */
#include "recovery/meeting.h"

#include "base/error.h"
#include "boot/deadline.h"
#include "boot/rendezvous.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* How long a rank that is suspected is still waited for, if the others can do without it. */
#define SUSPECT_GRACE (1 * SECOND)
/* How long an address may stay in use by a leader that is dying or stepping down. */
#define ADDRESS_PATIENCE (1 * SECOND)

/* Callers that have not said hello. A new one takes the oldest one's place. */
enum { PENDING = 32 };

typedef enum { DOOR_LOCAL, DOOR_PORT, DOOR_NEWCOMERS, DOORS } door;

typedef struct {
    message incoming;
    size_t got;
    door came_by; /* of the pending */
} inbox;

/* The slots are: survivors by their old ranks, newcomers, the pending, and the doors. */
typedef struct {
    meeting *held;
    census *known;
    int old_size, first_pending, first_door;
    struct pollfd *sockets;
    inbox *inboxes;
    unsigned char *fates; /* the census's, with those that are present */
    address doors[DOORS];
    size_t accepted;
    int64_t since, inviting_since;
} leader;

static void drop(leader *self, int slot)
{
    if (self->sockets[slot].fd >= 0)
        (void)close(self->sockets[slot].fd);
    self->sockets[slot] = (struct pollfd){.fd = -1, .events = POLLIN};
    self->inboxes[slot] = (inbox){0};
}

static bool is_open(const leader *self, int slot)
{
    return self->sockets[slot].fd >= 0;
}

/* ---- Callers -------------------------------------------------------------------------------- */

/* Where a caller belongs, or -1. A second call from a rank means that it gave up the first. Within
 * one host the survivors' secret is a weak one, and it is their door that keeps other users out. */
static int seat_for(const leader *self, const message *hello, door came_by)
{
    if (hello->rank != NEWCOMER)
        return came_by != DOOR_NEWCOMERS && hello->secret == meeting_secret(self->known) &&
                       hello->rank > self->known->world->rank && hello->rank < self->old_size
                   ? hello->rank
                   : -1;
    for (int slot = self->old_size; slot < self->first_pending; slot++)
        if (!is_open(self, slot) && hello->secret == self->held->invited.secret)
            return slot;
    return -1;
}

static void admit(leader *self, int slot, const message *hello)
{
    const int seat =
        hello->kind == SAID_HELLO ? seat_for(self, hello, self->inboxes[slot].came_by) : -1;
    const message answer = {.kind = seat >= 0 ? SAID_WELCOME : SAID_REFUSAL};
    if (seat >= 0 || (hello->rank == NEWCOMER && hello->secret != self->held->invited.secret))
        (void)socket_send(self->sockets[slot].fd, &answer, sizeof answer, AT_ONCE);
    if (seat >= 0) {
        drop(self, seat);
        self->sockets[seat].fd = self->sockets[slot].fd;
        self->sockets[slot].fd = -1;
    }
    drop(self, slot);
}

static socket_result receive(leader *self, int slot, int64_t deadline)
{
    inbox *const from = &self->inboxes[slot];
    const socket_result result = socket_receive(self->sockets[slot].fd, &from->incoming,
                                                sizeof from->incoming, &from->got, deadline);
    from->got %= sizeof from->incoming;
    return result;
}

/* A connection's end says nothing of its rank, which may only have passed this leader over. */
static void hear(leader *self, int slot)
{
    const socket_result result = receive(self, slot, AT_ONCE);
    const message said = self->inboxes[slot].incoming;
    if (result == SOCKET_TIMED_OUT)
        return;
    if (result == SOCKET_DONE && slot >= self->first_pending)
        admit(self, slot, &said);
    else if (result != SOCKET_DONE || slot >= self->old_size || said.kind != SAID_REPORT ||
             said.rank < 0 || said.rank >= self->old_size || said.fate > FATE_GONE)
        drop(self, slot);
    else if (said.fate > self->known->fates[said.rank])
        self->known->fates[said.rank] = (unsigned char)said.fate;
}

static ferry_status answer_door(leader *self, door which)
{
    int connection = -1;
    const ferry_status status = address_accept(
        &self->doors[which], self->sockets[self->first_door + (int)which].fd, &connection);
    if (status != FERRY_OK)
        return status == FERRY_AGAIN ? FERRY_OK : status;
    const int slot = self->first_pending + (int)(self->accepted++ % PENDING);
    drop(self, slot);
    self->sockets[slot].fd = connection;
    self->inboxes[slot].came_by = which;
    if (self->known->net && self->doors[which].port != 0)
        overlay_keep_alive(self->known->net, connection);
    hear(self, slot);
    return FERRY_OK;
}

static ferry_status open_door(leader *self, door which, address at)
{
    self->doors[which] = at;
    int *const listener = &self->sockets[self->first_door + (int)which].fd;
    return *listener >= 0 || address_listen(&at, listener) == FERRY_OK
               ? FERRY_OK
               : error_system(FERRY_ERR_CONFIG, "rank %d cannot listen at %s",
                              self->known->world->rank, at.shown);
}

/* ---- Deciding ------------------------------------------------------------------------------- */

/* Fills in the fates, and returns whether no more survivors are to be waited for. Without a quorum
 * it waits for suspects too, since a cut may heal. */
static bool are_survivors_settled(leader *self)
{
    const int64_t waited = clock_now() - self->since;
    fate least = FATE_GONE;
    for (int rank = 0; rank < self->old_size; rank++) {
        const unsigned char known = self->known->fates[rank];
        const bool is_present =
            rank == self->known->world->rank || (is_open(self, rank) && known != FATE_GONE);
        self->fates[rank] = is_present ? FATE_PRESENT : known;
        if (self->fates[rank] < least)
            least = self->fates[rank];
    }
    return least == FATE_GONE || (self->held->patience && waited > self->held->patience) ||
           (least == FATE_SUSPECTED && waited > SUSPECT_GRACE &&
            census_has_quorum(self->fates, NULL, self->old_size));
}

static int count_attendees(const leader *self)
{
    int count = 0;
    for (int slot = 0; slot < self->first_pending; slot++)
        count += slot < self->old_size ? self->fates[slot] == FATE_PRESENT : is_open(self, slot);
    return count;
}

/* The door for newcomers opens only now, when there is no other leader left to want it. */
static bool are_newcomers_settled(leader *self)
{
    invitation *const invited = &self->held->invited;
    const int64_t now = clock_now();
    if (count_attendees(self) >= invited->ranks ||
        !census_has_quorum(self->fates, NULL, self->old_size))
        return true;
    if (!invited->until)
        invited->until = now + invited->wait;
    if (!self->inviting_since && now > invited->until)
        return true;
    if (!self->inviting_since)
        self->inviting_since = now;
    const ferry_status opened = open_door(self, DOOR_NEWCOMERS, invited->at);
    if (opened == FERRY_OK)
        return now > invited->until;
    if (now - self->inviting_since < ADDRESS_PATIENCE)
        return false;
    ferry_failure *const objection = &self->held->decided.objection;
    objection->status = opened;
    (void)snprintf(objection->text, sizeof objection->text, "%s", ferry_last_error());
    return true;
}

/* Returns with the fates filled in, or with a connection to a lower leader. It decides only when
 * nothing is left to read. */
static ferry_status gather(leader *self, int *to_lower)
{
    TRY(open_door(self, DOOR_LOCAL, census_local_door(self->known, self->known->world->rank)));
    if (self->known->net)
        TRY(open_door(self, DOOR_PORT, census_own_port(self->known)));
    const size_t slots = (size_t)self->first_door + DOORS;
    for (int64_t next_look = meeting_next_look(self->since);;) {
        int ready = deadline_poll(self->sockets, slots, AT_ONCE);
        if (ready == 0 && are_survivors_settled(self) && are_newcomers_settled(self))
            return FERRY_OK;
        if (ready == 0)
            ready = deadline_poll(self->sockets, slots, next_look);
        if (ready < 0)
            return error_set(FERRY_ERR_RESOURCE, "cannot watch %zu connections; raise ulimit -n",
                             slots);
        for (int slot = 0; slot < self->first_door; slot++)
            if (self->sockets[slot].revents)
                hear(self, slot);
        for (door which = 0; which < DOORS; which++)
            if (self->sockets[self->first_door + (int)which].revents)
                TRY(answer_door(self, which));
        if (clock_now() < next_look)
            continue;
        if (!census_update(self->known))
            return FERRY_AGAIN;
        *to_lower = follower_find_leader(self->known);
        if (*to_lower >= 0)
            return FERRY_OK;
        next_look = meeting_next_look(self->since);
    }
}

/* Survivors keep their order, and newcomers follow. A loss from here on fails the start-up. */
static ferry_status pronounce(leader *self)
{
    meeting *const held = self->held;
    verdict *const decided = &held->decided;
    int survivors = 0;
    for (int rank = 0; rank < self->old_size; rank++)
        survivors += self->fates[rank] == FATE_PRESENT;
    const int most = survivors > held->invited.ranks ? survivors : held->invited.ranks;
    const int attendees = count_attendees(self);
    decided->size = attendees < most ? attendees : most;
    decided->old_size = self->old_size;
    decided->generation = self->known->world->lineage->generation + 1;
    held->boot = (ferry_boot){.size = decided->size, .timeout = held->patience};
    TRY(server_adopt(&held->boot));

    for (door which = 0; which < DOORS; which++)
        drop(self, self->first_door + (int)which);
    const int64_t deadline = deadline_after(held->patience);
    for (int slot = 0; slot < self->first_pending; slot++) {
        if (!is_open(self, slot) || decided->rank + 1 == decided->size ||
            (slot < self->old_size && self->fates[slot] != FATE_PRESENT)) {
            drop(self, slot);
            continue;
        }
        decided->rank++;
        (void)socket_send(self->sockets[slot].fd, decided, sizeof *decided, deadline);
        (void)socket_send(self->sockets[slot].fd, self->fates, (size_t)self->old_size, deadline);
    }
    for (int slot = 0, rank = 1; slot < self->first_pending; slot++) {
        if (!is_open(self, slot))
            continue;
        while (slot < self->old_size && receive(self, slot, deadline) == SOCKET_DONE &&
               self->inboxes[slot].incoming.kind == SAID_REPORT)
            continue;
        server_seat(&held->boot, rank++, self->sockets[slot].fd);
        self->sockets[slot].fd = -1;
    }
    decided->rank = 0;
    held->fates = self->fates;
    self->fates = NULL;
    return FERRY_OK;
}

/* poll() takes no more slots than the process may have descriptors, even empty ones. */
static int count_newcomers_slots(int wanted, int old_size)
{
    const long room = sysconf(_SC_OPEN_MAX) - old_size - PENDING - DOORS;
    return room < 0 ? 0 : room < wanted ? (int)room : wanted;
}

static ferry_status lead(meeting *held, int *to_lower)
{
    const int old_size = held->known->world->size;
    const int first_pending = old_size + count_newcomers_slots(held->invited.ranks, old_size);
    const int slots = first_pending + PENDING + DOORS;
    leader self = {.held = held,
                   .known = held->known,
                   .old_size = old_size,
                   .first_pending = first_pending,
                   .first_door = first_pending + PENDING,
                   .sockets = calloc((size_t)slots, sizeof *self.sockets),
                   .inboxes = calloc((size_t)slots, sizeof *self.inboxes),
                   .fates = calloc((size_t)old_size, 1),
                   .since = clock_now()};
    ferry_status status = FERRY_OK;
    if (self.sockets && self.inboxes && self.fates) {
        for (int slot = 0; slot < slots; slot++)
            self.sockets[slot] = (struct pollfd){.fd = -1, .events = POLLIN};
        held->decided = (verdict){0};
        status = gather(&self, to_lower);
        if (status == FERRY_OK && *to_lower < 0)
            status = pronounce(&self);
        for (int slot = 0; slot < slots; slot++)
            drop(&self, slot);
    } else {
        status = error_memory("the list of survivors");
    }
    free(self.sockets);
    free(self.inboxes);
    free(self.fates);
    return status;
}

ferry_status meeting_attend(meeting *self)
{
    int to_lower = follower_find_leader(self->known);
    if (to_lower < 0)
        TRY(lead(self, &to_lower));
    return to_lower < 0 ? FERRY_OK : follower_run(self, to_lower);
}
