/* Hands out handles, and takes them back. */
#include "base/handle.h"

#include "base/process.h"

#include <stdlib.h>
#include <string.h>

enum { NO_SLOT = -1 };

/* Only the pages of slots that have been used take memory. */
handle_slot handle_slots[HANDLE_SLOTS];

static int used;
static int first_free = NO_SLOT;

void handle_explain(handle_kind kind, int handle)
{
#define KIND(kind, noun) [HANDLE_##kind] = { noun, "MPI_" #kind "_NULL", MPI_##kind##_NULL }
    static const struct {
        const char *noun, *null_name;
        int null;
    } kinds[] = {KIND(COMM, "communicator"),
                 KIND(GROUP, "group"),
                 KIND(DATATYPE, "datatype"),
                 KIND(OP, "operation"),
                 KIND(ERRHANDLER, "error handler"),
                 KIND(INFO, "info object"),
                 KIND(MESSAGE, "message"),
                 KIND(WIN, "window"),
                 KIND(REQUEST, "request"),
                 [HANDLE_FILE] = {"file", "MPI_FILE_NULL", 0},
                 [HANDLE_KEYVAL] = {"attribute key", "MPI_KEYVAL_INVALID", MPI_KEYVAL_INVALID}};
    if (handle == kinds[kind].null)
        error_explain("the %s is %s", kinds[kind].noun, kinds[kind].null_name);
    else
        error_explain("%#x is no %s, or was freed", (unsigned)handle, kinds[kind].noun);
}

static int take_slot(void)
{
    if (first_free == NO_SLOT)
        return used < HANDLE_SLOTS ? used++ : NO_SLOT;
    const int number = first_free;
    first_free = handle_slots[number].next_free;
    return number;
}

int handle_create_for(handle_kind kind, void *object, int *handle)
{
    objects_lock();
    const int number = take_slot();
    if (number != NO_SLOT) {
        handle_slot *const slot = &handle_slots[number];
        const unsigned generation = (unsigned)slot->handle / HANDLE_SLOTS + 1;
        *handle = (int)(handle_first(kind) + generation * HANDLE_SLOTS % HANDLE_KIND_STEP) + number;
        *slot = (handle_slot){.object = object, .handle = *handle};
    }
    objects_unlock();
    return REQUIRE(number != NO_SLOT, MPI_ERR_NO_MEM,
                   "the process has %d communicators, types and other objects already; free some",
                   HANDLE_SLOTS);
}

int handle_create(handle_kind kind, void *object, int *handle)
{
    TRY(check_memory(object));
    const int code = handle_create_for(kind, object, handle);
    if (code != MPI_SUCCESS)
        free(object);
    return code;
}

int handle_create_copy(handle_kind kind, const void *object, size_t bytes, int *handle)
{
    void *const copy = malloc(bytes);
    return handle_create(kind, copy ? memcpy(copy, object, bytes) : NULL, handle);
}

void *handle_free(int handle)
{
    const int number = (int)((unsigned)handle % HANDLE_SLOTS);
    handle_slot *const slot = &handle_slots[number];
    objects_lock();
    void *const object = slot->object;
    slot->object = NULL;
    slot->next_free = first_free;
    first_free = number;
    objects_unlock();
    return object;
}

void handles_visit(handle_kind kind, void (*visit)(void *object))
{
    for (int number = 0; number < used; number++)
        if (handle_find(kind, handle_slots[number].handle))
            visit(handle_slots[number].object);
}
