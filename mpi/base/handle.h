/* The integer handles of what a program creates: a kind, a generation and a slot's number. A freed
 * handle stays invalid until its slot has been used 64 times more. */
#ifndef MPI_BASE_HANDLE_H
#define MPI_BASE_HANDLE_H

#include "base/error.h"

typedef enum {
    HANDLE_COMM,
    HANDLE_GROUP,
    HANDLE_DATATYPE,
    HANDLE_OP,
    HANDLE_ERRHANDLER,
    HANDLE_INFO,
    HANDLE_KEYVAL,
    HANDLE_MESSAGE,
    HANDLE_WIN,
    HANDLE_FILE,
    HANDLE_REQUEST /* these have a table of their own */
} handle_kind;

enum { HANDLE_SLOTS = 1 << 20, HANDLE_KIND_STEP = 1 << 26 };

/* Written under objects_lock(). A call that was passed the handle reads without it: the slot was
 * filled before, and the program may not free what a call still uses. */
typedef struct {
    void *object; /* NULL while the slot is free */
    int handle;   /* its latest */
    int next_free;
} handle_slot;

extern handle_slot handle_slots[HANDLE_SLOTS];

INLINE unsigned handle_first(handle_kind kind)
{
    return ABI_OWN_HANDLE + kind * HANDLE_KIND_STEP;
}

/* NULL if `handle` is not a live one of that kind. */
INLINE void *handle_find(handle_kind kind, int handle)
{
    const handle_slot *const slot = &handle_slots[(unsigned)handle % HANDLE_SLOTS];
    const bool is_of_kind = (unsigned)handle - handle_first(kind) < HANDLE_KIND_STEP;
    return is_of_kind && slot->handle == handle ? slot->object : NULL;
}

/* An MPI_File has a pointer's type, but holds a handle like any other. */
INLINE MPI_File handle_to_file(int handle)
{
    return (MPI_File)(uintptr_t)(unsigned)handle;
}

INLINE int handle_of_file(MPI_File file)
{
    return (int)(unsigned)(uintptr_t)file;
}

/* Says why a handle was not found. */
__attribute__((cold)) void handle_explain(handle_kind kind, int handle);

INLINE int handle_check(const void *found, handle_kind kind, int handle, int class)
{
    return found ? MPI_SUCCESS : (handle_explain(kind, handle), class);
}

int handle_create_for(handle_kind kind, void *object, int *handle);
/* The same, for what malloc() has just returned. If it fails, it frees that. */
int handle_create(handle_kind kind, void *object, int *handle);
/* The same, for a copy of the object. */
int handle_create_copy(handle_kind kind, const void *object, size_t bytes, int *handle);
/* Returns the object, which is the caller's again. */
void *handle_free(int handle);

void handles_visit(handle_kind kind, void (*visit)(void *object));

#endif
