/* The integer handles of what a program creates: a kind, a generation and a slot's number.
 * Predefined handles have generation 0, and are not in the table. A freed handle stays invalid
 * until its slot has been used 255 times more. */
#ifndef COMPAT_HANDLE_H
#define COMPAT_HANDLE_H

#include "inline.h"

#include <pthread.h>
#include <stddef.h>

typedef enum { HANDLE_COMM = 1, HANDLE_DATATYPE, HANDLE_OP } handle_kind;

enum { HANDLE_SLOT_BITS = 20, HANDLE_KIND_SHIFT = 28, HANDLE_SLOTS = 1 << HANDLE_SLOT_BITS };

/* Written under handles_lock, the innermost of all locks. A call that was passed the handle reads
 * without it: the slot was filled before, and the program may not free what a call still uses. */
typedef struct {
    void *object; /* NULL while the slot is free */
    int handle;   /* its latest */
    int next_free;
} handle_slot;

extern handle_slot handle_slots[HANDLE_SLOTS];
extern pthread_mutex_t handles_lock;

/* NULL if `handle` is not a live one of that kind. */
INLINE void *handle_find(handle_kind kind, int handle)
{
    const handle_slot *const slot = &handle_slots[(unsigned)handle % HANDLE_SLOTS];
    const unsigned its_kind = (unsigned)handle >> HANDLE_KIND_SHIFT;
    return its_kind == kind && slot->handle == handle ? slot->object : NULL;
}

/* The table keeps a copy of `object`. */
int handle_create(handle_kind kind, const void *object, size_t bytes, int *handle);
/* Frees a live handle's object, and makes the handle null. */
void handle_free(int *handle);

/* For MPI_Finalize. */
void handles_visit(handle_kind kind, void (*visit)(void *object));
void handles_free_all(handle_kind kind);

#endif
