/* Tests all of a link's requests in one call of MPI, and completes their tasks. */
#include "instance.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void *resized(void *array, int capacity, size_t entry_bytes, bool *succeeded)
{
    void *larger = realloc(array, (size_t)capacity * entry_bytes);
    *succeeded = *succeeded && larger;
    return larger ? larger : array;
}

static bool grow(operation_table *table)
{
    if (table->capacity > INT_MAX / 2)
        return false;
    const int capacity = table->capacity ? 2 * table->capacity : 16;
    bool grown = true;
    table->entries = resized(table->entries, capacity, sizeof(operation), &grown);
    table->requests = resized(table->requests, capacity, sizeof(MPI_Request), &grown);
    table->ended = resized(table->ended, capacity, sizeof(int), &grown);
    table->statuses = resized(table->statuses, capacity, sizeof(MPI_Status), &grown);
    if (grown)
        table->capacity = capacity;
    return grown;
}

/* Two places a peer are kept for the news of a failure, and for the last packet. */
static inline bool has_room(const mpi_link *link, size_t count)
{
    const size_t kept = link->failed ? 0 : 2 * (size_t)link->peer_count;
    return (size_t)(link->operations.capacity - link->operations.count) >= count + kept;
}

__attribute__((cold, noinline)) static bool make_room(mpi_link *link, size_t count)
{
    while (!has_room(link, count))
        if (!grow(&link->operations))
            return false;
    return true;
}

bool operations_create(mpi_link *link)
{
    return make_room(link, 0);
}

bool operations_reserve(mpi_link *link, size_t count)
{
    if (has_room(link, count) || make_room(link, count))
        return true;
    link_out_of_memory(link);
    return false;
}

MPI_Request *operations_add(mpi_link *link, const operation *added)
{
    if (operations_reserve(link, 1))
        return operations_push(&link->operations, *added);
    if (added->task)
        ((task_state *)added->task->room)->unfinished++;
    free(added->memory);
    return NULL;
}

void operations_read(mpi_link *link, ferry_task *task, void *to, int bytes, MPI_Win window,
                     int rank, size_t offset)
{
    void *memory = link_allocate(link, (size_t)bytes);
    MPI_Request *request = operations_add(
        link, &(operation){.task = task, .memory = memory, .destination = to, .bytes = bytes});
    if (memory && request)
        link_check(link, "MPI_Rget",
                   MPI_Rget(memory, bytes, MPI_BYTE, rank, (MPI_Aint)offset, bytes, MPI_BYTE,
                            window, request));
}

/* Returns whether that has completed a task. */
static inline bool finish(mpi_link *link, operation ended)
{
    if (!ended.task || link->failed)
        return false;
    if (ended.destination)
        memcpy(ended.destination, ended.memory, (size_t)ended.bytes);
    task_state *state = ended.task->room;
    if (--state->unfinished > 0)
        return false;
    const ferry_status result = state->then ? state->then(ended.task) : FERRY_OK;
    if (result != FERRY_AGAIN)
        link->core->complete(ended.task, result);
    return result != FERRY_AGAIN;
}

/* The memory of one packet will do for the next. */
static void release(mpi_link *link, const operation *ended)
{
    if (!ended->memory)
        return;
    if (link->outgoing || (size_t)ended->bytes > link->inbox.slot_bytes) {
        free(ended->memory);
        return;
    }
    link->outgoing = ended->memory;
    link->outgoing_bytes = (size_t)ended->bytes;
}

typedef enum { RUNNING, ENDED, COMPLETED /* its task too */ } outcome;

static inline outcome try_last(mpi_link *link)
{
    operation_table *table = &link->operations;
    if (table->count == 0)
        return RUNNING;
    MPI_Request *request = &table->requests[table->count - 1];
    int done = 0;
    link_check(link, "MPI_Test", MPI_Test(request, &done, MPI_STATUS_IGNORE));
    if (*request != MPI_REQUEST_NULL)
        return RUNNING;
    const operation ended = table->entries[--table->count];
    const bool completed = finish(link, ended);
    release(link, &ended);
    return completed ? COMPLETED : ENDED;
}

void operations_try_latest(mpi_link *link, size_t count)
{
    for (size_t i = 0; i < count && !link->failed; i++)
        if (try_last(link) == RUNNING)
            return;
}

static void remove_ended(mpi_link *link)
{
    operation_table *table = &link->operations;
    int kept = 0;
    for (int i = 0; i < table->count; i++) {
        if (table->requests[i] == MPI_REQUEST_NULL) {
            release(link, &table->entries[i]);
            continue;
        }
        table->entries[kept] = table->entries[i];
        table->requests[kept++] = table->requests[i];
    }
    table->count = kept;
    table->has_gaps = false;
}

/* The standard makes this wait local. It may be called from a `then`, so no entry moves. */
bool operations_cancel(mpi_link *link, const ferry_task *task)
{
    operation_table *table = &link->operations;
    int at = table->count - 1;
    while (at >= 0 && table->entries[at].task != task)
        at--;
    if (at < 0 || table->requests[at] == MPI_REQUEST_NULL)
        return false;
    table->entries[at].task = NULL;
    table->has_gaps = true;
    MPI_Status status;
    int cancelled = 0;
    if (link_check(link, "MPI_Cancel", MPI_Cancel(&table->requests[at])) &&
        link_check(link, "MPI_Wait", MPI_Wait(&table->requests[at], &status)))
        MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

bool operations_progress(mpi_link *link)
{
    operation_table *table = &link->operations;
    if (table->has_gaps)
        remove_ended(link);
    if (table->count <= 1)
        return try_last(link) == COMPLETED;
    int count = 0;
    const int code =
        MPI_Testsome(table->count, table->requests, &count, table->ended, table->statuses);
    if (code == MPI_SUCCESS && count == 0)
        return false;
    if (code != MPI_ERR_IN_STATUS && !link_check(link, "MPI_Testsome", code))
        count = 0;

    /* finish() may add operations and so move the arrays, which is why it is given a copy. */
    bool completed = false;
    for (int i = 0; i < count; i++)
        if (code == MPI_SUCCESS || link_check(link, "a transfer", table->statuses[i].MPI_ERROR))
            completed |= finish(link, table->entries[table->ended[i]]);
    remove_ended(link);
    return completed;
}

void operations_forget_tasks(operation_table *table)
{
    for (int i = 0; i < table->count; i++) {
        table->entries[i].task = NULL;
        table->entries[i].destination = NULL;
        table->entries[i].awaited = false;
    }
}

bool operations_hold_buffers(const operation_table *table)
{
    for (int i = 0; i < table->count; i++)
        if (table->entries[i].exposed && table->requests[i] != MPI_REQUEST_NULL)
            return true;
    return false;
}

void operations_free(operation_table *table)
{
    free(table->entries);
    free(table->requests);
    free(table->ended);
    free(table->statuses);
}
