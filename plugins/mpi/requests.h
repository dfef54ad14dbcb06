/* The MPI requests that a link has under way, and the tasks that wait for them. */
#ifndef MPI_OPERATIONS_H
#define MPI_OPERATIONS_H

#include <ferry/plugin.h>
#include <mpi.h>

typedef struct mpi_link mpi_link;

/* MPI counts in int, so a long transfer is several operations. */
enum { PIECE_BYTES = 1 << 30 };

static inline int piece_at(size_t offset, size_t bytes, size_t piece_bytes)
{
    return (int)(bytes - offset < piece_bytes ? bytes - offset : piece_bytes);
}

/* What a task keeps in its room. */
typedef struct {
    size_t unfinished; /* operations */
    /* Called when there are none left, if it is not NULL. It returns as a slot does. */
    ferry_status (*then)(ferry_task *task);
} task_state;

static inline task_state *task_begin(ferry_task *task, ferry_status (*then)(ferry_task *))
{
    task_state *state = task->room;
    state->unfinished = 0;
    state->then = then;
    return state;
}

typedef struct {
    ferry_task *task;  /* NULL if none waits for it */
    void *memory;      /* freed at the end; or NULL */
    void *destination; /* where the memory is copied at the end; or NULL */
    int bytes;         /* that it moves, which the memory has room for */
    bool exposed;      /* MPI has been given a buffer of the program's */
    bool awaited;      /* its task is a blocking call */
} operation;

typedef struct {
    int count, capacity;
    operation *entries;
    MPI_Request *requests;
    int *ended; /* these two are MPI_Testsome's */
    MPI_Status *statuses;
    size_t recent_bytes; /* of those added since link_wait() last looked */
    bool has_gaps;       /* left by operations_cancel() */
} operation_table;

/* Takes the table's first memory, or returns false. Either way, operations_free() follows. */
bool operations_create(mpi_link *link);

/* Adds an operation, and returns where the caller must have MPI put its request, straight away.
 * Out of memory, it frees the operation's, fails the world and returns NULL. */
MPI_Request *operations_add(mpi_link *link, const operation *added);
/* Sees to it that `count` more can be added, or fails the world and returns false. */
bool operations_reserve(mpi_link *link, size_t count);
/* Adds one for which there is room. */
static inline MPI_Request *operations_push(operation_table *table, operation added)
{
    if (added.task)
        ((task_state *)added.task->room)->unfinished++;
    table->recent_bytes = (table->count > 0 ? table->recent_bytes : 0) + (size_t)added.bytes;
    table->entries[table->count] = added;
    table->requests[table->count] = MPI_REQUEST_NULL;
    return &table->requests[table->count++];
}
/* Ends up to `count` of the latest operations, and their tasks, as long as they have ended. That is
 * cheaper than the next progress. */
void operations_try_latest(mpi_link *link, size_t count);
/* Adds and starts a read of a few bytes of a window, which are copied to `to` unless it is NULL. */
void operations_read(mpi_link *link, ferry_task *task, void *to, int bytes, MPI_Win window,
                     int rank, size_t offset);

/* For a receive that is its task's only operation: removes it, and says whether that was before any
 * message came. If not, the message is in the buffer. It never completes the task. */
bool operations_cancel(mpi_link *link, const ferry_task *task);

/* Ends those that MPI has finished, and returns whether that has completed a task. */
bool operations_progress(mpi_link *link);

/* After a failure: forgets the tasks, and says whether MPI still has any of their buffers. */
void operations_forget_tasks(operation_table *table);
bool operations_hold_buffers(const operation_table *table);

void operations_free(operation_table *table);

#endif
