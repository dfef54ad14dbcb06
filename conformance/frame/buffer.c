/* Guarded buffers, in whatever memory the driver gives. */
#include "frame/frame.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 64, ALIGNMENT = 64 };

typedef struct {
    buffer visible; /* first, so that it leads here */
    void *block;
    uint8_t *copy; /* what was downloaded, guards included; host memory is read in place */
    uint8_t guarded_model[];
} guarded;

static size_t guarded_bytes(const buffer *b)
{
    return GUARD_BYTES + b->bytes + GUARD_BYTES;
}

static void release(trial *t, void *memory)
{
    guarded *g = memory;
    if (g->block)
        t->suite->memory->release(t->memory_context, g->block);
    free(g->copy);
}

buffer *buffer_create(trial *t, size_t bytes, size_t offset, uint64_t seed)
{
    const size_t total = GUARD_BYTES + bytes + GUARD_BYTES;
    guarded *g = trial_allocate_with(t, sizeof *g + total, release);
    g->block = t->suite->memory->allocate(t->memory_context, ALIGNMENT + offset + total);
    if (!g->block)
        FAIL("the driver has no memory for %zu bytes", bytes);
    const size_t padding = -(uintptr_t)g->block % ALIGNMENT;
    g->visible = (buffer){.data = (uint8_t *)g->block + padding + offset + GUARD_BYTES,
                          .model = g->guarded_model + GUARD_BYTES,
                          .bytes = bytes};
    fill_pattern(g->guarded_model, GUARD_BYTES, mix(seed, (uintptr_t)g));
    fill_pattern(g->visible.model, bytes, seed);
    fill_pattern(g->visible.model + bytes, GUARD_BYTES, mix((uintptr_t)g, seed));
    buffer_upload(t, &g->visible);
    return &g->visible;
}

void buffer_free(trial *t, buffer *b)
{
    trial_free(t, b);
}

void buffer_upload(trial *t, buffer *b)
{
    EXPECT(t->suite->memory->upload(t->memory_context, b->data - GUARD_BYTES,
                                    b->model - GUARD_BYTES, guarded_bytes(b)));
}

const uint8_t *buffer_download(trial *t, buffer *b)
{
    const suite_memory *memory = t->suite->memory;
    if (memory == &suite_host_memory)
        return b->data;
    guarded *g = (guarded *)b;
    if (!g->copy)
        g->copy = malloc(guarded_bytes(b));
    EXPECT(g->copy != NULL);
    EXPECT(memory->synchronize(t->memory_context));
    EXPECT(memory->download(t->memory_context, g->copy, b->data - GUARD_BYTES, guarded_bytes(b)));
    return g->copy + GUARD_BYTES;
}

void buffer_expect(trial *t, const char *file, int line, const char *text, buffer *b)
{
    const uint8_t *actual = buffer_download(t, b) - GUARD_BYTES;
    const uint8_t *model = b->model - GUARD_BYTES;
    if (memcmp(actual, model, guarded_bytes(b)) == 0)
        return;

    size_t first = 0, wrong = 0;
    for (size_t i = 0; i < guarded_bytes(b); i++)
        if (actual[i] != model[i] && wrong++ == 0)
            first = i;
    const bool outside = first < GUARD_BYTES || first >= GUARD_BYTES + b->bytes;
    trial_fail(t, file, line, "%s, of %zu bytes, has %zu wrong; byte %td%s is 0x%02x, not 0x%02x",
               text, b->bytes, wrong, (ptrdiff_t)first - GUARD_BYTES,
               outside ? ", outside the buffer," : "", actual[first], model[first]);
}

static ferry_status host_attach(ferry_comm *world, ferry_comm **comm, void **context)
{
    *comm = world;
    *context = NULL;
    return FERRY_OK;
}

static void host_detach(ferry_comm *comm, void *context)
{
    (void)comm, (void)context;
}

static void *host_allocate(void *context, size_t bytes)
{
    (void)context;
    return malloc(bytes);
}

static void host_release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

static bool host_copy(void *context, void *to, const void *from, size_t bytes)
{
    (void)context;
    memcpy(to, from, bytes);
    return true;
}

static bool host_synchronize(void *context)
{
    (void)context;
    return true;
}

const suite_memory suite_host_memory = {.attach = host_attach,
                                        .detach = host_detach,
                                        .allocate = host_allocate,
                                        .release = host_release,
                                        .upload = host_copy,
                                        .download = host_copy,
                                        .synchronize = host_synchronize};
