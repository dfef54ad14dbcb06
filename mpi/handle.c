/* Hands out handles, and takes them back. */
#include "handle.h"

#include "process.h"

#include <stdlib.h>
#include <string.h>

enum { NO_SLOT = -1, LAST_GENERATION = (1 << (HANDLE_KIND_SHIFT - HANDLE_SLOT_BITS)) - 1 };

/* Only the pages of slots that have been used take memory. */
handle_slot handle_slots[HANDLE_SLOTS];
pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;

static int used;
static int first_free = NO_SLOT;

static int take_slot(void)
{
    if (first_free == NO_SLOT)
        return used < HANDLE_SLOTS ? used++ : NO_SLOT;
    const int number = first_free;
    first_free = handle_slots[number].next_free;
    return number;
}

int handle_create(handle_kind kind, const void *object, size_t bytes, int *handle)
{
    void *const copy = malloc(bytes);
    TRY(check_memory(copy));
    memcpy(copy, object, bytes);

    process_lock(&handles_lock);
    const int number = take_slot();
    if (number != NO_SLOT) {
        handle_slot *const slot = &handle_slots[number];
        const int before = slot->handle >> HANDLE_SLOT_BITS & LAST_GENERATION;
        const int generation = before % LAST_GENERATION + 1;
        *handle = (int)kind << HANDLE_KIND_SHIFT | generation << HANDLE_SLOT_BITS | number;
        *slot = (handle_slot){.object = copy, .handle = *handle};
    }
    process_unlock(&handles_lock);
    if (number != NO_SLOT)
        return MPI_SUCCESS;
    free(copy);
    return FAIL(MPI_ERR_NO_MEM,
                "the process has %d communicators, types and operations already; free some",
                HANDLE_SLOTS);
}

void handle_free(int *handle)
{
    const int number = *handle % HANDLE_SLOTS;
    handle_slot *const slot = &handle_slots[number];
    process_lock(&handles_lock);
    free(slot->object);
    slot->object = NULL;
    slot->next_free = first_free;
    first_free = number;
    process_unlock(&handles_lock);
    *handle = 0;
}

void handles_visit(handle_kind kind, void (*visit)(void *object))
{
    for (int number = 0; number < used; number++)
        if (handle_find(kind, handle_slots[number].handle))
            visit(handle_slots[number].object);
}

void handles_free_all(handle_kind kind)
{
    for (int number = 0; number < used; number++) {
        int handle = handle_slots[number].handle;
        if (handle_find(kind, handle))
            handle_free(&handle);
    }
}
