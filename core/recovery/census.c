/* Gathers the evidence on the ranks of the old world: from the beacons of those with this network
 * stack, from the failure detector's links to others, and from the world's failure. */
#include "recovery/census.h"

#include "base/clock.h"
#include "boot/deadline.h"
#include "fault/detector.h"
#include "runtime/failure.h"
#include "runtime/progress.h"

#include <errno.h>
#include <stdio.h>

#define DIAL_PATIENCE (500 * MILLISECOND)
/* A leader answers nobody while it dials. So silent hosts take turns, however many they are. */
#define REDIAL_INTERVAL (2 * SECOND)

census census_of(world *w)
{
    ferry_detector *const detector = detector_of(w);
    const overlay *const net = detector ? detector_overlay(detector) : NULL;
    return (census){.world = w,
                    .detector = detector,
                    .net = net && net->addresses ? net : NULL,
                    .since = clock_now()};
}

bool census_is_near(const census *self, int rank)
{
    const address_list *const all = self->net ? self->net->addresses : NULL;
    return !all || interfaces_are_same(&all[self->world->rank], &all[rank]);
}

/* A rank on another host must not be given up within a cut that is too short for its links to show
 * it. Once that had healed, it would take this rank's closed connections for a death. */
static bool is_suspect(const census *self, const ferry_failure *failure)
{
    return (failure->status == FERRY_ERR_PEER_LOST || failure->status == FERRY_ERR_TIMEOUT) &&
           failure->rank >= 0 && failure->rank < self->world->size &&
           (census_is_near(self, failure->rank) ||
            clock_now() - self->since >= self->net->link_timeout);
}

/* A world that has not failed may still have to deliver this rank's last messages. */
static void consult_world(census *self)
{
    world *const w = self->world;
    if (world_enter_anyway(w) != FERRY_OK)
        return;
    while (progress(w))
        continue;
    if (is_suspect(self, &w->failure) && self->fates[w->failure.rank] == FATE_UNKNOWN)
        self->fates[w->failure.rank] = FATE_SUSPECTED;
    self->abandoned = w->lineage->abandoned;
    (void)world_leave(w, FERRY_OK);
}

/* A farewell comes before its sender's end, so it is read after looking for ends. */
bool census_update(census *self)
{
    const world *const w = self->world;
    consult_world(self);
    for (int rank = 0; rank < w->size; rank++)
        if (rank != w->rank && self->fates[rank] != FATE_GONE && census_is_near(self, rank) &&
            beacon_is_gone(w, rank))
            self->fates[rank] = FATE_GONE;
    if (self->net && !self->successor)
        self->successor = detector_survey(self->detector, self->fates, self->ignored);
    if (!self->successor)
        self->successor = beacon_read_farewell(w, self->ignored);
    return !self->successor && !self->abandoned;
}

void census_say_farewell(const census *self, uint64_t successor)
{
    if (self->net)
        detector_say_farewell(self->detector, successor);
    for (int rank = 0; rank < self->world->size; rank++)
        if (rank != self->world->rank && census_is_near(self, rank))
            beacon_say_farewell(self->world, rank, successor);
}

bool census_has_quorum(const unsigned char *fates, const int *voters, int count)
{
    int lead = 0; /* two for each that is present, less two for each that is missing */
    bool is_lowest = true;
    for (int i = 0; i < count; i++) {
        const int rank = voters ? voters[i] : i;
        if (rank < 0 || fates[rank] == FATE_GONE)
            continue;
        const int weight = is_lowest ? 3 : 2;
        lead += fates[rank] == FATE_PRESENT ? weight : -weight;
        is_lowest = false;
    }
    return lead > 0;
}

address census_local_door(const census *self, int rank)
{
    char name[LINEAGE_NAME_BYTES];
    address door;
    lineage_name(self->world, rank, "door", name);
    (void)address_parse(name, &door);
    return door;
}

address census_own_port(const census *self)
{
    address door = {.port = self->net->contacts[self->world->rank].reserved_port};
    (void)snprintf(door.shown, sizeof door.shown, "port %d", door.port);
    return door;
}

int census_dial(census *self, int rank)
{
    int connection = -1;
    if (census_is_near(self, rank)) {
        const address door = census_local_door(self, rank);
        (void)address_connect(&door, deadline_after(DIAL_PATIENCE), &connection);
        return connection;
    }
    int64_t *const redial = &self->redials[self->world->members[rank].host];
    if (clock_now() < *redial)
        return -1;
    interface_address chosen[ADDRESSES_MAX];
    const address_list *const all = self->net->addresses;
    const int count = interfaces_choose(&all[self->world->rank], &all[rank], chosen);
    bool is_silent = true;
    for (int i = 0; i < count; i++) {
        address door = {.port = self->net->contacts[rank].reserved_port};
        interfaces_write_ip(&chosen[i], door.name);
        if (address_connect(&door, deadline_after(DIAL_PATIENCE), &connection) == FERRY_OK) {
            overlay_keep_alive(self->net, connection);
            return connection;
        }
        is_silent &= errno != ECONNREFUSED;
    }
    if (is_silent) {
        const int64_t now = clock_now();
        self->latest_redial =
            REDIAL_INTERVAL + (now > self->latest_redial ? now : self->latest_redial);
        *redial = self->latest_redial;
    }
    return -1;
}
