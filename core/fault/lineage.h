/* What a world keeps so that its survivors can make the next one, which recovery/ does. */
#ifndef FAULT_LINEAGE_H
#define FAULT_LINEAGE_H

#include "fault/overlay.h"
#include "runtime/world.h"

/* What is known of a rank. Knowledge only grows, up to FATE_GONE. */
typedef enum {
    FATE_UNKNOWN,
    FATE_SUSPECTED, /* it has timed out, or cannot be reached, and may well be alive */
    FATE_GONE,      /* it is certain to have died or finalized */
    FATE_PRESENT    /* in a verdict alone: it is a rank of the next world */
} fate;

typedef struct lineage {
    char *settings; /* the options', or NULL */
    /* A local socket that lasts while this rank may still go on. Ranks with the same network stack
     * see from it that this one lives, even if it is stopped, and leave their farewells in it. */
    overlay_socket beacon;
    int generation; /* how many worlds came before */
    int *old_ranks; /* of each rank, or -1; NULL in the first world */
    bool is_spent;  /* this rank is making the next world, or has had its try */
    bool abandoned; /* ferry_abort() has been called since it began */
} lineage;

ferry_status lineage_create(world *w, const char *given_settings);
void lineage_free(world *w);

/* The name of a rank's local socket, in the abstract namespace. `use` tells several apart. */
enum { LINEAGE_NAME_BYTES = 48 };
void lineage_name(const world *w, int rank, const char *use, char name[LINEAGE_NAME_BYTES]);

/* All ranks open theirs before any has its world. */
ferry_status beacon_open(world *w);
void beacon_close(world *w);
/* These two are for a rank with the same network stack. */
bool beacon_is_gone(const world *w, int rank);
void beacon_say_farewell(const world *w, int rank, uint64_t successor);
/* Takes out a farewell whose successor is not `ignored`, and returns that; or 0. */
uint64_t beacon_read_farewell(const world *w, uint64_t ignored);

#endif
