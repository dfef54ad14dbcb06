/* Keeps MPI's requests that are under way, and completes their tasks or fails the world. */
#include "instance.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TESTED_AT_ONCE = 256 };

__attribute__((cold)) static void fail(mpi_instance *self, ferry_status status, const char *what,
                                       const char *why)
{
    self->failed = true;
    if (!self->serving)
        return;
    ferry_failure failure = {.status = status,
                             .rank = self->serving->world_ranks[self->serving->peer]};
    (void)snprintf(failure.text, sizeof failure.text, "%.60s failed on rank %d: %.400s", what,
                   failure.rank, why);
    core->fail(self->serving, &failure);
}

static void out_of_memory(mpi_instance *self)
{
    fail(self, FERRY_ERR_RESOURCE, "a transfer over MPI", "out of memory");
}

void *instance_allocate(mpi_instance *self, size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        out_of_memory(self);
    return memory;
}

bool instance_is_usable(mpi_instance *self)
{
    if (!library_is_finalized())
        return true;
    fail(self, FERRY_ERR_TRANSPORT, "a call over MPI",
         "MPI_Finalize was called first; call it after ferry_finalize");
    return false;
}

__attribute__((cold, noinline)) static void fail_call(mpi_instance *self, const char *call,
                                                      int code)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    mpi.Error_string(code, text, &length);
    fail(self, FERRY_ERR_TRANSPORT, call, text);
}

bool instance_check(mpi_instance *self, const char *call, int code)
{
    if (code != MPI_SUCCESS)
        fail_call(self, call, code);
    return code == MPI_SUCCESS;
}

static void *resized(void *array, int capacity, size_t entry_bytes, bool *succeeded)
{
    void *larger = realloc(array, (size_t)capacity * entry_bytes);
    *succeeded = *succeeded && larger;
    return larger ? larger : array;
}

__attribute__((cold, noinline)) static bool grow(request_table *table)
{
    if (table->capacity > INT_MAX / 2)
        return false;
    const int capacity = table->capacity ? 2 * table->capacity : 16;
    bool grown = true;
    table->entries = resized(table->entries, capacity, sizeof(request_entry), &grown);
    table->handles = resized(table->handles, capacity, sizeof(MPI_Request), &grown);
    table->ended = resized(table->ended, capacity, sizeof(int), &grown);
    table->statuses = resized(table->statuses, capacity, sizeof(MPI_Status), &grown);
    if (grown)
        table->capacity = capacity;
    return grown;
}

/* Two places a peer are kept for the news of a failure, and for the last packet. */
static inline bool make_room(mpi_instance *self, size_t count)
{
    request_table *table = &self->requests;
    const size_t kept = self->failed ? 0 : 2 * (size_t)self->peer_count;
    while ((size_t)(table->capacity - table->count) < count + kept)
        if (!grow(table))
            return false;
    return true;
}

bool requests_open(mpi_instance *self)
{
    return make_room(self, 0);
}

void requests_close(mpi_instance *self)
{
    free(self->requests.entries);
    free(self->requests.handles);
    free(self->requests.ended);
    free(self->requests.statuses);
    free(self->outgoing);
}

bool requests_reserve(mpi_instance *self, size_t count)
{
    if (make_room(self, count))
        return true;
    out_of_memory(self);
    return false;
}

static MPI_Request *push(request_table *table, request_entry added)
{
    if (added.task)
        ((task_state *)added.task->room)->unfinished++;
    table->recent_bytes = (table->count > 0 ? table->recent_bytes : 0) + (size_t)added.bytes;
    table->entries[table->count] = added;
    table->handles[table->count] = MPI_REQUEST_NULL;
    return &table->handles[table->count++];
}

MPI_Request *requests_add(mpi_instance *self, request_entry added)
{
    if (requests_reserve(self, 1))
        return push(&self->requests, added);
    if (added.task)
        ((task_state *)added.task->room)->unfinished++;
    free(added.memory);
    return NULL;
}

/* Returns whether that has completed a task. */
static inline bool finish(const mpi_instance *self, request_entry ended)
{
    if (!ended.task || self->failed)
        return false;
    if (ended.copy_to)
        memcpy(ended.copy_to, ended.memory, (size_t)ended.bytes);
    task_state *state = ended.task->room;
    if (--state->unfinished > 0)
        return false;
    const ferry_status result = state->then ? state->then(ended.task) : FERRY_OK;
    if (result != FERRY_AGAIN)
        core->complete(ended.task, result);
    return result != FERRY_AGAIN;
}

/* The memory of one packet will do for the next. */
static void release(mpi_instance *self, const request_entry *ended)
{
    if (!ended->memory)
        return;
    if (self->outgoing || (size_t)ended->bytes > self->packet_bytes) {
        free(ended->memory);
        return;
    }
    self->outgoing = ended->memory;
    self->outgoing_bytes = (size_t)ended->bytes;
}

typedef enum { RUNNING, ENDED, COMPLETED /* its task too */ } outcome;

static inline outcome test_last(mpi_instance *self)
{
    request_table *table = &self->requests;
    MPI_Request *handle = &table->handles[table->count - 1];
    int done = 0;
    CALL_MPI(self, Test, handle, &done, MPI_STATUS_IGNORE);
    if (*handle != MPI_REQUEST_NULL)
        return RUNNING;
    const request_entry ended = table->entries[--table->count];
    const bool completed = finish(self, ended);
    release(self, &ended);
    return completed ? COMPLETED : ENDED;
}

void requests_test_latest(mpi_instance *self, int count)
{
    while (self->requests.count > count && !self->failed && test_last(self) != RUNNING) {
    }
}

static void remove_ended(mpi_instance *self, int first)
{
    request_table *table = &self->requests;
    int kept = first;
    for (int i = first; i < table->count; i++) {
        if (table->handles[i] == MPI_REQUEST_NULL) {
            release(self, &table->entries[i]);
            continue;
        }
        table->entries[kept] = table->entries[i];
        table->handles[kept++] = table->handles[i];
    }
    table->count = kept;
}

/* Of a long table, a poll mostly tests only the latest, so that its mean cost is constant. */
static int first_to_test(request_table *table)
{
    table->unswept -= TESTED_AT_ONCE;
    if (table->count > TESTED_AT_ONCE && table->unswept > 0)
        return table->count - TESTED_AT_ONCE;
    table->unswept = table->count;
    return 0;
}

bool requests_progress(mpi_instance *self)
{
    request_table *table = &self->requests;
    if (table->count <= 1)
        return table->count == 1 && test_last(self) == COMPLETED;
    int count = 0;
    const int first = first_to_test(table);
    const int code = mpi.Testsome(table->count - first, table->handles + first, &count,
                                  table->ended, table->statuses);
    if (code == MPI_SUCCESS && count == 0)
        return false;
    if (code != MPI_ERR_IN_STATUS && !instance_check(self, "MPI_Testsome", code))
        count = 0;

    /* finish() may add requests and so move the arrays, which is why it is given a copy. */
    bool completed = false;
    for (int i = 0; i < count; i++)
        if (code == MPI_SUCCESS || instance_check(self, "a transfer", table->statuses[i].MPI_ERROR))
            completed |= finish(self, table->entries[first + table->ended[i]]);
    remove_ended(self, first);
    return completed;
}

void requests_forget_tasks(mpi_instance *self)
{
    for (int i = 0; i < self->requests.count; i++) {
        request_entry *entry = &self->requests.entries[i];
        entry->task = NULL;
        entry->copy_to = NULL;
        entry->awaited = false;
    }
}

bool requests_hold_buffers(const mpi_instance *self)
{
    const request_table *table = &self->requests;
    for (int i = 0; i < table->count; i++)
        if (table->entries[i].exposed && table->handles[i] != MPI_REQUEST_NULL)
            return true;
    return false;
}

void *packet_begin(mpi_instance *self, size_t bytes)
{
    if (!requests_reserve(self, 1))
        return NULL;
    if (self->outgoing_bytes < bytes) {
        free(self->outgoing);
        self->outgoing = instance_allocate(self, bytes);
        self->outgoing_bytes = self->outgoing ? bytes : 0;
    }
    return self->outgoing;
}

/* Most packets leave at once, and need no entry. One that stays takes its memory with it. */
bool packet_send(mpi_instance *self, int peer, packet_kind kind, size_t bytes, ferry_transfer *send)
{
    MPI_Request handle = MPI_REQUEST_NULL;
    int done = 0;
    if (!CALL_MPI(self, Isend, self->outgoing, (int)bytes, MPI_BYTE, peer, (int)kind, self->packets,
                  &handle))
        return false;
    if (CALL_MPI(self, Test, &handle, &done, MPI_STATUS_IGNORE) && done)
        return true;
    *push(&self->requests, (request_entry){.task = send ? &send->task : NULL,
                                           .memory = self->outgoing,
                                           .bytes = (int)bytes,
                                           .awaited = send && send->awaited}) = handle;
    self->outgoing = NULL;
    self->outgoing_bytes = 0;
    return false;
}

void packet_send_empty(mpi_instance *self, int peer, packet_kind kind)
{
    MPI_Request *handle = requests_add(self, (request_entry){0});
    if (handle)
        CALL_MPI(self, Isend, NULL, 0, MPI_BYTE, peer, (int)kind, self->packets, handle);
}
