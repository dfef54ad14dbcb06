/* Entry points that allocate and register the program's buffers. */
#include "api/check.h"
#include "runtime/failure.h"
#include "runtime/progress.h"
#include "runtime/registry.h"

ferry_status ferry_alloc(ferry_comm *comm, size_t bytes, void **memory)
{
    TRY(check_given("alloc", memory, "the place for the address"));
    *memory = NULL;
    TRY(check_size("alloc", bytes, 1, &bytes));
    TRY(check_and_enter("alloc", comm));
    return world_leave(comm->world, registry_allocate(comm->world, bytes > 0 ? bytes : 1, memory));
}

ferry_status ferry_free(ferry_comm *comm, void *memory)
{
    TRY(check_given("free", comm, "the communicator"));
    world *const w = comm->world;
    TRY(world_enter_anyway(w));
    if (has_failed(w))
        (void)progress(w); /* no plugin may hold a task in memory that is freed */
    const bool found = !memory || registry_remove(w, REGISTERED_BY_ALLOC, memory);
    return world_leave(
        w, found ? FERRY_OK : REFUSE("free", "%p is not from ferry_alloc() in this world", memory));
}

ferry_status ferry_register(ferry_comm *comm, void *buf, size_t bytes)
{
    TRY(check_size("register", bytes, 1, &bytes));
    TRY(check_buffer("register", buf, bytes, "the buffer"));
    TRY(check_and_enter("register", comm));
    /* Device memory needs no pinning, and no host transport could do it. */
    const size_t pinned = comm->on_device ? 0 : bytes;
    return world_leave(comm->world, registry_add(comm->world, REGISTERED_BY_PROGRAM, buf, pinned));
}

ferry_status ferry_deregister(ferry_comm *comm, void *buf)
{
    TRY(check_given("deregister", comm, "the communicator"));
    TRY(world_enter_anyway(comm->world));
    const bool found = registry_remove(comm->world, REGISTERED_BY_PROGRAM, buf);
    return world_leave(
        comm->world, found ? FERRY_OK : REFUSE("deregister", "no buffer is registered at %p", buf));
}
