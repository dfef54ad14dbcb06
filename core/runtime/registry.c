/* Memory that will be used again. Every open instance holds every range, or none after an error. */
#include "runtime/registry.h"

#include "base/error.h"

#include <search.h>
#include <stdlib.h>

enum { ALIGNMENT = 64 };

typedef struct range {
    list link;
    registrant by;
    void *base;
    size_t bytes;
    instance *giver;     /* of allocated memory; NULL for the heap */
    struct range *older; /* of the same registrant and base; only the latest is in the tree */
} range;

static int by_base(const void *left, const void *right)
{
    const range *const a = left;
    const range *const b = right;
    if (a->base != b->base)
        return (uintptr_t)a->base < (uintptr_t)b->base ? -1 : 1;
    return (int)a->by - (int)b->by;
}

static void release(instance *giver, void *base)
{
    if (giver)
        giver->plugin->slots.memory_free(&giver->face, base);
    else
        free(base);
}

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

/* Takes the latest range of its base back from the instances before `end`, or with NULL from all.
 */
static void drop(world *w, range *memory, const instance *end)
{
    LIST_EACH (instance, each, &w->instances, link) {
        if (each == end)
            break;
        untell(each, memory);
    }
    if (memory->older)
        *(range **)tfind(memory, &w->registry, by_base) = memory->older;
    else
        (void)tdelete(memory, &w->registry, by_base);
    if (memory->by == REGISTERED_BY_ALLOC)
        release(memory->giver, memory->base);
    list_remove(&memory->link);
    free(memory);
}

/* After an error, allocated memory has been freed. */
static ferry_status add(world *w, range wanted)
{
    range *const memory = malloc(sizeof *memory);
    if (memory)
        *memory = wanted;
    range **const place = memory ? tsearch(memory, &w->registry, by_base) : NULL;
    if (!place) {
        if (wanted.by == REGISTERED_BY_ALLOC)
            release(wanted.giver, wanted.base);
        free(memory);
        return error_memory("a registration");
    }
    memory->older = *place == memory ? NULL : *place;
    *place = memory;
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

ferry_status registry_add(world *w, registrant by, void *base, size_t bytes)
{
    return add(w, (range){.by = by, .base = base, .bytes = bytes});
}

ferry_status registry_allocate(world *w, size_t bytes, void **base)
{
    range wanted = {.by = REGISTERED_BY_ALLOC, .bytes = bytes};
    LIST_EACH (instance, each, &w->instances, link) {
        const ferry_plugin_descriptor *const slots = &each->plugin->slots;
        const ferry_status status = slots->memory_allocate
                                        ? slots->memory_allocate(&each->face, bytes, &wanted.base)
                                        : FERRY_DECLINED;
        if (status == FERRY_DECLINED)
            continue;
        TRY(status);
        wanted.giver = each;
        break;
    }
    if (!wanted.giver && posix_memalign(&wanted.base, ALIGNMENT, bytes) != 0)
        return error_set(FERRY_ERR_RESOURCE, "alloc: out of memory for %zu bytes", bytes);
    TRY(add(w, wanted));
    *base = wanted.base;
    return FERRY_OK;
}

bool registry_remove(world *w, registrant by, void *base)
{
    range *const *const found = tfind(&(range){.by = by, .base = base}, &w->registry, by_base);
    if (found)
        drop(w, *found, NULL);
    return found != NULL;
}

void registry_clear(world *w)
{
    while (!list_is_empty(&w->registrations))
        drop(w, CONTAINER_OF(w->registrations.previous, range, link), NULL);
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
