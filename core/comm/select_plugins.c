/* Walks the list of plugins for a new communicator: ask, vote, open, and vote again. */
#include "comm/select_plugins.h"

#include "base/error.h"
#include "base/text.h"
#include "comm/agree.h"
#include "fault/notice.h"
#include "runtime/registry.h"
#include "runtime/self.h"

#include <stdlib.h>

/* One plugin's turn. */
typedef struct {
    bootstrap_group *all;
    ferry_comm *comm;
    const plugin *plugin;
    binding *binding;
    instance *fresh; /* made for this communicator, and not yet the world's */
} offer;

static ferry_status use_instance(const offer *turn, instance *chosen)
{
    const ferry_comm *const comm = turn->comm;
    ferry_view *const view = &turn->binding->view;
    int *const peers =
        view->peers ? (int *)view->peers : reallocarray(NULL, (size_t)comm->size, sizeof *peers);
    if (!peers)
        return error_memory("a communicator");
    for (int rank = 0; rank < comm->size; rank++)
        peers[rank] = chosen->peer_of[comm->world_ranks[rank]];
    view->instance = &chosen->face;
    view->peers = peers;
    return FERRY_OK;
}

static ferry_status use_fresh_instance(offer *turn)
{
    TRY(instance_create(turn->plugin, turn->comm, &turn->fresh));
    return use_instance(turn, turn->fresh);
}

/* Local. `token` tells the other ranks which instance and settings this one would use. */
static ferry_status ask(offer *turn, uint64_t *token)
{
    const ferry_plugin_descriptor *const slots = &turn->plugin->slots;
    instance *const shared = turn->comm->on_device ? NULL : instance_find(turn->plugin, turn->comm);
    turn->binding->slots = slots;
    if (turn->binding->view.last_resort && (slots->traits & FERRY_SERVES_IN_PART))
        return error_set(FERRY_DECLINED, "it cannot stage calls");
    *token = agree_token(shared ? shared->identity : 0, turn->plugin->settings);
    TRY(shared ? use_instance(turn, shared) : use_fresh_instance(turn));
    error_preset("it gave no reason");
    return slots->accepts ? slots->accepts(&turn->binding->view) : FERRY_OK;
}

static ferry_status open_fresh(const offer *turn)
{
    ferry_status status = bootstrap_begin_slot(turn->all, turn->binding);
    if (status == FERRY_OK)
        status = turn->plugin->slots.open(&turn->binding->view);
    turn->fresh->open = status == FERRY_OK;
    if (status == FERRY_OK)
        status = registry_introduce(turn->fresh);
    const bool introduced = status == FERRY_OK;
    status = bootstrap_end_slot(turn->binding, status);
    if (status != FERRY_OK && introduced)
        registry_withdraw(turn->fresh);
    return status;
}

static ferry_status attach(const offer *turn)
{
    const ferry_plugin_descriptor *const slots = &turn->plugin->slots;
    if (!slots->attach)
        return FERRY_OK;
    ferry_status mine = bootstrap_begin_slot(turn->all, turn->binding);
    if (mine == FERRY_OK)
        mine = slots->attach(&turn->binding->view);
    const ferry_status status = bootstrap_end_slot(turn->binding, mine);
    if (status != FERRY_OK && mine == FERRY_OK && slots->detach)
        slots->detach(&turn->binding->view);
    if (status != FERRY_OK && turn->fresh)
        registry_withdraw(turn->fresh);
    return status;
}

/* `found` is how finding the plugin went on this rank. */
static ferry_status negotiate(offer *turn, ferry_status found)
{
    uint64_t token = 0;
    const ferry_status answer = found == FERRY_OK ? ask(turn, &token) : found;
    TRY(bootstrap_vote(turn->all, answer, token));
    if (!turn->all->same_tokens) {
        TRY(agree_explain(turn->all, turn->plugin->settings));
        /* Another thread has just opened an instance that only some ranks know of yet. */
        TRY(bootstrap_vote(turn->all, turn->fresh ? FERRY_OK : use_fresh_instance(turn), 0));
    }
    if (turn->fresh)
        TRY(open_fresh(turn));
    return attach(turn);
}

static ferry_status accept_offer(const offer *turn)
{
    ferry_comm *const comm = turn->comm;
    world *const w = comm->world;
    comm->binding_count++;
    if (turn->plugin->slots.kind != FERRY_PLUGIN_OFFLOAD &&
        !(turn->plugin->slots.traits & FERRY_SERVES_IN_PART))
        comm->transport = turn->binding;
    turn->binding->flow = instance_of(turn->binding->view.instance)->flow;
    if (!turn->fresh)
        return FERRY_OK;

    list_append(&w->instances, &turn->fresh->link);
    if (!comm->on_device)
        (void)comm_retain(comm); /* the instance's home, until the world ends */
    if (comm == w->comm && turn->fresh->face.thread_level < w->thread_level)
        w->thread_level = turn->fresh->face.thread_level;
    if (turn->fresh->face.thread_level < FERRY_THREAD_SERIALIZED &&
        settings_core(w->settings)->values[SETTING_PROGRESS].number)
        return error_set(FERRY_ERR_CONFIG,
                         "progress = thread needs a transport that any thread may call, and here "
                         "%s is not one",
                         turn->plugin->slots.name);
    const ferry_status status = notice_listen(turn->fresh);
    turn->binding->flow = turn->fresh->flow;
    return status;
}

static void reject_offer(const offer *turn)
{
    if (turn->fresh) {
        saved_error reason;
        error_save(&reason);
        instance_close(turn->comm->world, turn->fresh, true);
        instance_destroy(turn->fresh);
        (void)error_restore(&reason, FERRY_OK);
    }
    free((void *)turn->binding->view.peers);
}

/* `blank` is the binding before any plugin has had a say. */
static ferry_status try_plugin(bootstrap_group *all, const binding *blank, const plugin *candidate,
                               ferry_status found)
{
    ferry_comm *const comm = blank->comm;
    offer turn = {.all = all, .comm = comm, .plugin = candidate};
    turn.binding = &comm->bindings[comm->binding_count];
    *turn.binding = *blank;
    const ferry_status status = negotiate(&turn, found);
    if (status == FERRY_OK)
        return accept_offer(&turn);
    reject_offer(&turn);
    return status;
}

static ferry_status try_listed(bootstrap_group *all, const binding *blank, plugin_role role,
                               size_t index)
{
    world *const w = all->world;
    const char *const name = plugin_list_name(w->plugins, role, index);
    const plugin *candidate = NULL;
    const ferry_status found = plugin_list_get(w->plugins, role, index, &candidate);
    const bool skipped =
        found == FERRY_ERR_PLUGIN && !plugin_list_is_named(w->plugins, role, index);

    const ferry_status status = try_plugin(all, blank, candidate, skipped ? FERRY_DECLINED : found);
    if (status == FERRY_DECLINED)
        /* A default that only some ranks lack is a broken install, and worth a warning. */
        log_write(&w->log, skipped && all->in_favor > 0 ? FERRY_LOG_WARNING : FERRY_LOG_INFO,
                  "%s does not serve %s: %s", name, blank->comm->name, ferry_last_error());
    else if (status == FERRY_OK)
        log_write(&w->log, FERRY_LOG_INFO, "%s serves %s", name, blank->comm->name);
    return status;
}

static binding blank_binding(ferry_comm *comm)
{
    return (binding){.comm = comm,
                     .view = {.rank = comm->rank,
                              .size = comm->size,
                              .hosts = comm->hosts,
                              .host_count = comm->host_count}};
}

static ferry_status make_room(ferry_comm *comm, plugin_role role)
{
    if (!comm->bindings)
        comm->bindings =
            calloc(plugin_list_count(comm->world->plugins, role) + 1, sizeof *comm->bindings);
    return comm->bindings ? FERRY_OK : error_memory("a communicator");
}

/* Tries the first `count` of the list. It ends at a transport, and at any device plugin. */
static ferry_status walk(bootstrap_group *all, const binding *blank, plugin_role role, size_t count)
{
    const ferry_comm *const comm = blank->comm;
    char bytes[ERROR_TEXT_BYTES];
    text reasons = text_in(bytes, sizeof bytes);
    for (size_t i = 0; i < count; i++) {
        const ferry_status status = try_listed(all, blank, role, i);
        if (status == FERRY_DECLINED)
            text_add(&reasons, "; %s: %s", plugin_list_name(comm->world->plugins, role, i),
                     ferry_last_error());
        else if (status != FERRY_OK || comm->transport || comm->on_device)
            return status;
    }
    return error_set(FERRY_ERR_PLUGIN, "no %s accepts the ranks of %s (%d on %d host%s)%s",
                     comm->on_device ? "device plugin" : "transport", comm->name, comm->size,
                     comm->host_count, comm->host_count == 1 ? "" : "s", bytes);
}

ferry_status select_plugins(bootstrap_group *all, ferry_comm *comm)
{
    const binding blank = blank_binding(comm);
    TRY(make_room(comm, PLUGINS_FOR_HOST));
    if (comm->size == 1)
        return try_plugin(all, &blank, &self_transport, FERRY_OK);
    return walk(all, &blank, PLUGINS_FOR_HOST,
                plugin_list_count(comm->world->plugins, PLUGINS_FOR_HOST));
}

ferry_status select_device_plugin(ferry_comm *comm, ferry_comm *host, void *stream,
                                  bool last_resort)
{
    const plugin_list *const plugins = comm->world->plugins;
    bootstrap_group all = bootstrap_group_of(host);
    binding blank = blank_binding(comm);
    blank.view.host = host;
    blank.view.stream = stream;
    blank.view.last_resort = last_resort;
    TRY(make_room(comm, PLUGINS_FOR_DEVICE));
    /* A default serves behind a plugin that the user named, but never in its place. */
    size_t count = plugin_list_count(plugins, PLUGINS_FOR_DEVICE);
    while (comm->binding_count == 0 && plugin_list_is_named(plugins, PLUGINS_FOR_DEVICE, 0) &&
           !plugin_list_is_named(plugins, PLUGINS_FOR_DEVICE, count - 1))
        count--;
    return walk(&all, &blank, PLUGINS_FOR_DEVICE, count);
}

void detach_plugin(binding *by)
{
    if (by->slots->detach && instance_of(by->view.instance)->open)
        by->slots->detach(&by->view);
    free((void *)by->view.peers);
}

void detach_plugins(ferry_comm *comm)
{
    while (comm->binding_count > 0)
        detach_plugin(&comm->bindings[--comm->binding_count]);
}
