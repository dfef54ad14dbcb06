/* Pins are kept sorted, so that a transfer finds its own by bisection. */
#include "memory.h"

#include "worker.h"

#include <stdlib.h>
#include <string.h>

static size_t count_starting_by(const transport *t, uintptr_t address)
{
    size_t low = 0;
    size_t high = t->pin_count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (t->pins[middle]->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

pin *memory_find(const transport *t, const void *buffer, size_t bytes)
{
    const size_t count = count_starting_by(t, (uintptr_t)buffer);
    pin *last = count > 0 ? t->pins[count - 1] : NULL;
    return last && (uintptr_t)buffer + bytes <= last->start + last->bytes ? last : NULL;
}

void memory_release(transport *t, pin *used)
{
    if (--used->references > 0)
        return;
    ucp_mem_unmap(t->context, used->handle);
    free(used);
}

ferry_status memory_register(ferry_instance *instance, void *base, size_t bytes)
{
    transport *t = instance->state;
    if (bytes == 0)
        return FERRY_OK;
    pin **pins = realloc(t->pins, (t->pin_count + 1) * sizeof(pin *));
    if (pins)
        t->pins = pins;
    pin *added = pins ? malloc(sizeof *added) : NULL;
    if (!added)
        return out_of_memory(instance, "a registration");
    *added = (pin){.start = (uintptr_t)base, .bytes = bytes, .references = 1};

    const ucp_mem_map_params_t range = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                      UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                        .address = base,
                                        .length = bytes};
    chatter heard;
    chatter_begin(&heard, instance, FERRY_LOG_WARNING);
    const ucs_status_t status = ucp_mem_map(t->context, &range, &added->handle);
    chatter_end();
    if (status != UCS_OK) {
        free(added);
        return instance->core->error(FERRY_ERR_RESOURCE,
                                     "UCX cannot pin %zu bytes: %s%s; check `ulimit -l`", bytes,
                                     ucs_status_string(status), heard.first_error);
    }

    const size_t place = count_starting_by(t, added->start);
    memmove(&pins[place + 1], &pins[place], (t->pin_count++ - place) * sizeof(pin *));
    pins[place] = added;
    instance->core->log(instance, FERRY_LOG_DEBUG, "pinned %zu bytes", bytes);
    return FERRY_OK;
}

void memory_deregister(ferry_instance *instance, void *base, size_t bytes)
{
    transport *t = instance->state;
    for (size_t after = count_starting_by(t, (uintptr_t)base); after > 0; after--) {
        pin *found = t->pins[after - 1];
        if (found->start == (uintptr_t)base && found->bytes == bytes) {
            memmove(&t->pins[after - 1], &t->pins[after], (t->pin_count-- - after) * sizeof(pin *));
            memory_release(t, found);
            return;
        }
    }
}

void memory_deregister_all(transport *t)
{
    while (t->pin_count > 0)
        memory_release(t, t->pins[--t->pin_count]);
    free(t->pins);
}
