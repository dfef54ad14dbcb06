/* Registers memory with UCX once, and not for each transfer. The registrations are kept sorted, so
 * that a transfer finds its own by bisection. */
#include "transport.h"

#include <stdlib.h>
#include <string.h>

static size_t count_starting_by(const transport *t, uintptr_t address)
{
    size_t low = 0;
    size_t high = t->registration_count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (t->registrations[middle]->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

registration *memory_find(const transport *t, const void *buffer, size_t bytes)
{
    const size_t count = count_starting_by(t, (uintptr_t)buffer);
    registration *const last = count > 0 ? t->registrations[count - 1] : NULL;
    return last && (uintptr_t)buffer + bytes <= last->start + last->bytes ? last : NULL;
}

void memory_release(transport *t, registration *used)
{
    if (--used->references > 0)
        return;
    ucp_mem_unmap(t->context, used->handle);
    free(used);
}

ferry_status memory_map(transport *t, void *base, size_t bytes, ucp_mem_h *handle)
{
    const ucp_mem_map_params_t range = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                      UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                        .address = base,
                                        .length = bytes};
    ucp_mem_h mapped = NULL;
    log_scope scope;
    log_begin(&scope, t, FERRY_LOG_WARNING);
    const ucs_status_t status = ucp_mem_map(t->context, &range, &mapped);
    log_end();
    if (status != UCS_OK)
        return t->core->error(FERRY_ERR_RESOURCE,
                              "UCX cannot pin %zu bytes: %s%s; check `ulimit -l`", bytes,
                              ucs_status_string(status), scope.first_error);
    t->core->log(t->instance, FERRY_LOG_DEBUG, "pinned %zu bytes", bytes);
    *handle = mapped;
    return FERRY_OK;
}

ferry_status memory_register(ferry_instance *instance, void *base, size_t bytes)
{
    transport *const t = instance->state;
    registration **const all =
        realloc(t->registrations, (t->registration_count + 1) * sizeof(registration *));
    if (all)
        t->registrations = all;
    registration *const added = all ? malloc(sizeof *added) : NULL;
    if (!added)
        return error_memory(instance, "a registration");
    *added = (registration){.start = (uintptr_t)base, .bytes = bytes, .references = 1};
    const ferry_status status = memory_map(t, base, bytes, &added->handle);
    if (status != FERRY_OK) {
        free(added);
        return status;
    }
    const size_t place = count_starting_by(t, added->start);
    memmove(&all[place + 1], &all[place],
            (t->registration_count++ - place) * sizeof(registration *));
    all[place] = added;
    return FERRY_OK;
}

void memory_deregister(ferry_instance *instance, void *base, size_t bytes)
{
    transport *const t = instance->state;
    for (size_t after = count_starting_by(t, (uintptr_t)base); after > 0; after--) {
        registration *const found = t->registrations[after - 1];
        if (found->start == (uintptr_t)base && found->bytes == bytes) {
            memmove(&t->registrations[after - 1], &t->registrations[after],
                    (t->registration_count-- - after) * sizeof(registration *));
            memory_release(t, found);
            return;
        }
    }
}

void memory_deregister_all(transport *t)
{
    while (t->registration_count > 0)
        memory_release(t, t->registrations[--t->registration_count]);
    free(t->registrations);
}
