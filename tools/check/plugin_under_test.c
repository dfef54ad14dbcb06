/* Finds the plugin under test, and tells which slots it fills. */
#include "check/check.h"
#include "command.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINE_WIDTH = 96, LABEL_WIDTH = 14 };

typedef struct {
    const check *check;
    plugin_under_test *shared; /* with the parent */
} examination;

/* The listed plugin is visited first, and the others need not be loaded. */
static void take_first(const ferry_plugin_info *info, void *arg)
{
    plugin_under_test *const found = arg;
    if (info->problem)
        child_refuse_plugin(info);
    void *const library = dlopen(info->path, RTLD_NOW | RTLD_LOCAL);
    const ferry_plugin_descriptor *const own = library ? dlsym(library, "ferry_plugin") : NULL;
    if (!own)
        child_refuse(dlerror());
    memcpy(&found->slots, own, own->size < sizeof *own ? own->size : sizeof *own);
    (void)snprintf(found->name, sizeof found->name, "%s", own->name);
    (void)snprintf(found->path, sizeof found->path, "%s", info->path);
    _exit(EXIT_SUCCESS);
}

static int examine(const void *arg)
{
    const examination *const e = arg;
    const ferry_options options = {.size = sizeof options,
                                   .settings = settings_for_child(e->check, e->check->plugin)};
    (void)ferry_list_plugins(&options, take_first, e->shared);
    child_refuse(ferry_last_error());
}

bool tested_examine(const check *c, plugin_under_test *found)
{
    const examination e = {
        c, mmap(NULL, sizeof *found, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    if (e.shared == MAP_FAILED) {
        (void)command_fail("out of memory");
        return false;
    }
    ending end;
    const bool ran = child_run(examine, &e, c->limit, &end);
    *found = *e.shared;
    (void)munmap(e.shared, sizeof *found);
    if (!ran)
        return false;

    const bool loaded = end.status == 0 && *found->path;
    if (end.overdue)
        (void)command_fail("%s hangs while it is loaded, or in available()", c->plugin);
    else if (end.status > 128)
        (void)command_fail("%s crashes while it is loaded, or in available(): %s", c->plugin,
                           strsignal(end.status - 128));
    else if (!loaded)
        (void)command_fail("%s", *end.output ? end.output : "it exits while it is loaded");
    free(end.output);
    return loaded;
}

static void show_slots(const plugin_under_test *s, const char *label, bool filled)
{
#define SLOT(slot)                   \
    {                                \
#slot, s->slots.slot != NULL \
    }
    /* clang-format off */
    const struct { const char *name; bool filled; } slots[] = {
        SLOT(redirect),
        SLOT(available), SLOT(boot), SLOT(accepts), SLOT(open), SLOT(close), SLOT(attach),
        SLOT(detach), SLOT(announce), SLOT(abort), SLOT(isend), SLOT(irecv), SLOT(probe),
        SLOT(cancel), SLOT(progress), SLOT(wait), SLOT(barrier), SLOT(bcast), SLOT(iallreduce),
        SLOT(reduce), SLOT(reduce_scatter), SLOT(reduce_scatterv), SLOT(scan), SLOT(exscan),
        SLOT(allgather), SLOT(allgatherv), SLOT(gather), SLOT(gatherv), SLOT(scatter),
        SLOT(scatterv), SLOT(alltoall), SLOT(alltoallv), SLOT(awaits), SLOT(explain),
        SLOT(window_create), SLOT(window_free), SLOT(put), SLOT(get), SLOT(flush),
        SLOT(register_memory), SLOT(deregister_memory), SLOT(set_stream), SLOT(download),
        SLOT(upload), SLOT(bypassed), SLOT(window_attach), SLOT(memory_allocate), SLOT(memory_free),
        SLOT(enqueue_group), SLOT(is_capturing), SLOT(confirm), SLOT(flush_to), SLOT(window_part),
        SLOT(fetch_op), SLOT(compare_swap)};
    /* clang-format on */
#undef SLOT
    int column = printf("%-*s", LABEL_WIDTH, label);
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        if (slots[i].filled != filled)
            continue;
        if (column + (int)strlen(slots[i].name) >= LINE_WIDTH)
            column = printf("\n%*s", LABEL_WIDTH, "") - 1;
        column += printf(" %s", slots[i].name);
    }
    (void)putchar('\n');
}

void tested_show(const plugin_under_test *s)
{
    static const char *const kinds[] = {[FERRY_PLUGIN_TRANSPORT] = "transport",
                                        [FERRY_PLUGIN_OFFLOAD] = "offload",
                                        [FERRY_PLUGIN_DEVICE] = "device",
                                        [FERRY_PLUGIN_BOOT] = "boot"};
    (void)printf("%-*s %s (%s), %s\n", LABEL_WIDTH, "Plugin:", s->name, kinds[s->slots.kind],
                 s->path);
    show_slots(s, "Native slots:", true);
    show_slots(s, "Empty slots:", false);
    (void)putchar('\n');
}
