/* The set of living objects, and the stand-in's smallest helpers. */
#include "standin.h"

#include "probes.h"

#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct object {
    struct object *older; /* of all there ever were, so that no address is used twice */
    object_kind kind;
    max_align_t body[];
} object;

static void *living;
static object *newest;
static size_t living_count;

void violation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("stand-in driver: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    _Exit(STANDIN_VIOLATION);
}

void *must_allocate(size_t bytes)
{
    void *const memory = calloc(1, bytes);
    if (!memory)
        violation("out of host memory");
    return memory;
}

bool variable_is(const char *name, const char *value)
{
    const char *const text = getenv(name);
    return text && strcmp(text, value) == 0;
}

uint64_t variable_or(const char *name, uint64_t usual)
{
    const char *const text = getenv(name);
    return text ? strtoull(text, NULL, 10) : usual;
}

static int by_address(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static object *object_of(const void *handle)
{
    return (object *)((const char *)handle - offsetof(object, body));
}

void *object_create(object_kind kind, size_t bytes)
{
    object *const created = must_allocate(sizeof *created + bytes);
    created->kind = kind;
    created->older = newest;
    newest = created;
    if (!tsearch(created->body, &living, by_address))
        violation("out of host memory");
    living_count++;
    return created->body;
}

void *object_check(const void *handle, object_kind kind)
{
    static const char *const names[] = {"stream", "event", "module", "graph", "handle", "range"};
    if (!tfind(handle, &living, by_address) || object_of(handle)->kind != kind)
        violation("%p is no %s, or has been destroyed", handle, names[kind]);
    return (void *)handle;
}

void object_destroy(void *handle)
{
    tdelete(handle, &living, by_address);
    living_count--;
}

size_t standin_living_objects(void)
{
    ENTER(0);
    return living_count;
}
