/* MPI's windows, over Ferry's. */
#ifndef MPI_RMA_WINDOW_H
#define MPI_RMA_WINDOW_H

#include "communicators/communicator.h"

/* What lets this rank access a target, other than a fence. The last three are passive. */
typedef enum { NO_EPOCH, STARTED, LOCKED_SHARED, LOCKED_EXCLUSIVE, LOCKED_UNCHECKED } epoch_kind;

/* One rank's memory. A shared window has all ranks' in rank 0's part of Ferry's window. */
typedef struct {
    char *mapped; /* where this rank can load and store it, or NULL */
    size_t bytes;
    MPI_Aint unit;
    size_t offset; /* in the part of... */
    int holder;    /* ...this rank */
    epoch_kind epoch;
} rma_target;

typedef struct {
    communicator *comm; /* its own, with the window's handle, name, attributes and error handler */
    ferry_window *ferry;
    ferry_window *locks; /* see lock.c */

    atomic_bool is_fenced; /* a fence has opened an epoch to all ranks */
    atomic_int locked;     /* so many targets */
    bool is_all_locked;    /* by MPI_Win_lock_all */
    bool is_started, is_posted;
    ferry_request **completions; /* of the origins that MPI_Win_post named */
    size_t origins;

    /* The predefined attributes, which the program reads through pointers. */
    void *base;
    MPI_Aint size;
    int unit, flavor;

    rma_target targets[];
} rma_window;

/* The tags on a window's communicator. Those of a lock are apart for each target. */
enum { TAG_POSTED, TAG_COMPLETED, TAG_FIRST_OF_LOCKS };

INLINE int window_find(MPI_Win handle, rma_window **found)
{
    TRY(process_check_running());
    *found = handle_find(HANDLE_WIN, handle);
    return handle_check(*found, HANDLE_WIN, handle, MPI_ERR_WIN);
}

/* As errhandler_raise(), with that window's handler. */
__attribute__((cold)) void window_raise(MPI_Win handle, const char *call, int code);

INLINE int window_finish(MPI_Win handle, const char *call, int code)
{
    if (code != MPI_SUCCESS)
        window_raise(handle, call, code);
    return code;
}

#define END_WIN(handle, attempt) window_finish(handle, CALL, attempt)
#define NEED_WIN(handle, attempt) TRY(END_WIN(handle, attempt))

/* For steps that must all be taken. */
INLINE int first_error(int earlier, int later)
{
    return earlier != MPI_SUCCESS ? earlier : later;
}

static inline int check_assertion(int given, int allowed)
{
    return REQUIRE((given & ~allowed) == 0, MPI_ERR_ASSERT,
                   "the assertion %#x has a bit that this call does not take", (unsigned)given);
}

/* ---- In window.c ---------------------------------------------------------------------------- */

/* Collective. `place` gets the address of memory that it allocates, and `base` is any other. */
int window_create(int flavor, void *base, MPI_Aint size, MPI_Aint unit, MPI_Info info,
                  MPI_Comm comm, void *place, MPI_Win *win);

/* That this rank holds no lock, and has no MPI_Win_start to complete. */
int window_check_no_access_epoch(const rma_window *window);
/* The same, and no MPI_Win_post to wait for. */
int window_check_no_epoch(const rma_window *window);

/* For MPI_Finalize: gives up the locks of the windows that the program has not freed, and has
 * ferry_finalize() serve each of them until all its ranks have got here. */
void windows_close(void);

/* ---- In properties.c ------------------------------------------------------------------------ */

int window_set_attribute(MPI_Win win, int keyval, void *value, value_form form);
int window_get_attribute(MPI_Win win, int keyval, void *place, int *flag, value_form form);

#endif
