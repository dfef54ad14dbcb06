/* Memory that will be used again. Every open instance holds every range, or none after an error. */
#include "runtime/registry.h"

#include "base/error.h"

#include <stdlib.h>

typedef struct {
    list link;
    registrant by;
    void *base;
    size_t bytes;
} range;

static ferry_status tell(instance *self, const range *memory)
{
    const ferry_plugin_descriptor *const slots = &self->plugin->slots;
    if (!slots->register_memory || memory->bytes == 0)
        return FERRY_OK;
    return slots->register_memory(&self->face, memory->base, memory->bytes);
}

static void untell(instance *self, const range *memory)
{
    const ferry_plugin_descriptor *const slots = &self->plugin->slots;
    if (slots->deregister_memory && memory->bytes > 0 && self->open)
        slots->deregister_memory(&self->face, memory->base, memory->bytes);
}

/* Takes the range back from the instances before `end`, or with NULL from all. */
static void drop(world *w, range *memory, const instance *end)
{
    LIST_EACH (instance, each, &w->instances, link) {
        if (each == end)
            break;
        untell(each, memory);
    }
    list_remove(&memory->link);
    free(memory);
}

ferry_status registry_add(world *w, registrant by, void *base, size_t bytes)
{
    range *const memory = malloc(sizeof *memory);
    if (!memory)
        return error_memory("a registration");
    *memory = (range){.by = by, .base = base, .bytes = bytes};
    list_append(&w->registrations, &memory->link);
    LIST_EACH (instance, each, &w->instances, link) {
        const ferry_status status = tell(each, memory);
        if (status != FERRY_OK) {
            drop(w, memory, each);
            return status;
        }
    }
    return FERRY_OK;
}

bool registry_remove(world *w, registrant by, void *base)
{
    for (list *link = w->registrations.previous; link != &w->registrations; link = link->previous) {
        range *const memory = CONTAINER_OF(link, range, link);
        if (memory->base == base && memory->by == by) {
            drop(w, memory, NULL);
            return true;
        }
    }
    return false;
}

void registry_clear(world *w)
{
    LIST_EACH (range, memory, &w->registrations, link)
        drop(w, memory, NULL);
}

static void withdraw_before(instance *self, const range *end)
{
    LIST_EACH (const range, memory, &self->world->registrations, link) {
        if (memory == end)
            break;
        untell(self, memory);
    }
}

ferry_status registry_introduce(instance *self)
{
    LIST_EACH (const range, memory, &self->world->registrations, link) {
        const ferry_status status = tell(self, memory);
        if (status != FERRY_OK) {
            withdraw_before(self, memory);
            return status;
        }
    }
    return FERRY_OK;
}

void registry_withdraw(instance *self)
{
    withdraw_before(self, NULL);
}
