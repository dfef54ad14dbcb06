/* A window is mapped memory, and every rank's address and remote key for it. The key of a rank on
 * another host is unpacked on first use, since that takes an endpoint.
 *
 * On a host, puts and gets are copies through the peer's mapping. Newer releases of UCX would queue
 * a long put and do it by address, even after its target has failed and reused that address. */
#include "windows.h"

#include "greetings.h"
#include "operation.h"
#include "peers.h"
#include "worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

typedef struct {
    ucp_rkey_h key;
    char *mapped; /* its part, for as long as the key; or NULL */
    bool written; /* since the last flush */
    operation flush;
} target;

/* Where a rank has its part. */
typedef struct {
    uint64_t base;
    int64_t segment; /* of System V shared memory, or -1 */
} location;

typedef struct window {
    struct window *next;
    void *base;
    ucp_mem_h handle;
    location *locations;
    records keys;
    int *written; /* the ranks whose target says so */
    int written_count;
    int unflushed;
    int size;
    target targets[];
} window;

static void forget_keys(window *w)
{
    for (int rank = 0; rank < w->size; rank++) {
        if (w->targets[rank].key)
            ucp_rkey_destroy(w->targets[rank].key);
        w->targets[rank].key = NULL;
        w->targets[rank].mapped = NULL;
    }
}

static void destroy(transport *t, window *w)
{
    window **link = &t->windows;
    while (*link != w)
        link = &(*link)->next;
    *link = w->next;

    forget_keys(w);
    if (w->handle)
        ucp_mem_unmap(t->context, w->handle);
    free(w->locations);
    free(w->keys.all);
    free(w->written);
    free(w);
}

/* Peers on this host can map the memory that UCX allocates, and then need no help to reach it. */
static ferry_status map_memory(transport *t, window *w, size_t bytes)
{
    const ucp_mem_map_params_t wanted = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                       UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                         .length = bytes,
                                         .flags = UCP_MEM_MAP_ALLOCATE};
    ucp_mem_h handle = NULL;
    chatter heard;
    chatter_begin(&heard, t->instance, FERRY_LOG_INFO);
    const ucs_status_t status = ucp_mem_map(t->context, &wanted, &handle);
    chatter_end();
    if (status != UCS_OK)
        return t->instance->core->error(FERRY_ERR_RESOURCE,
                                        "UCX cannot map a window of %zu bytes: %s%s", bytes,
                                        ucs_status_string(status), heard.first_error);
    w->handle = handle;
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    ucp_mem_query(handle, &mapped);
    w->base = memset(mapped.address, 0, bytes);
    return FERRY_OK;
}

/* As endpoint_to(), and the rank's key is unpacked too. */
static ucp_ep_h reach(transport *t, window *w, int rank, int peer)
{
    ucp_ep_h endpoint = endpoint_to(t, peer);
    if (!endpoint || w->targets[rank].key)
        return endpoint;
    if (t->suspicion.status != FERRY_OK)
        return NULL;

    ucp_rkey_h key = NULL;
    chatter heard;
    chatter_begin(&heard, t->instance, FERRY_LOG_WARNING);
    const ucs_status_t status = ucp_ep_rkey_unpack(endpoint, record_of(&w->keys, rank), &key);
    chatter_end();
    if (status != UCS_OK) {
        peers_suspect(t, peer, heard.lacks_memory ? UCS_ERR_NO_MEMORY : status, heard.first_error);
        return NULL;
    }
    w->targets[rank].key = key;
    return endpoint;
}

/* The kernel lists a segment as "START-END rw-s OFFSET DEVICE ID /SYSV00000000". */
static int64_t segment_at(uintptr_t address)
{
    int64_t segment = -1;
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[256]; maps && segment < 0 && fgets(line, sizeof line, maps);) {
        char *rest = line;
        if (!strstr(line, " /SYSV") || strtoull(rest, &rest, 16) > address ||
            strtoull(rest + 1, &rest, 16) <= address)
            continue;
        for (int field = 0; field < 4; field++)
            (void)strsep(&rest, " ");
        segment = rest ? strtoll(rest, NULL, 10) : -1;
    }
    if (maps)
        (void)fclose(maps);
    return segment;
}

/* UCX 1.13 crashes on the key of a segment that it cannot attach, as when its rank has just died.
 * So a key from this host is unpacked at once, while an attachment of our own holds the segment. */
static void reach_neighbor(transport *t, window *w, int rank, int peer)
{
    const int segment = (int)w->locations[rank].segment;
    ucp_ep_h endpoint = endpoint_to(t, peer);
    const bool attaches = endpoint && segment >= 0 && peers_over(endpoint, "sysv");
    const void *held = attaches ? shmat(segment, NULL, SHM_RDONLY) : NULL;
    if ((intptr_t)held == -1) {
        peers_suspect(t, peer, errno == ENOMEM ? UCS_ERR_NO_MEMORY : UCS_ERR_CONNECTION_RESET, "");
        return;
    }
    target *neighbor = &w->targets[rank];
    void *mapped = NULL;
    if (reach(t, w, rank, peer) &&
        ucp_rkey_ptr(neighbor->key, w->locations[rank].base, &mapped) == UCS_OK)
        neighbor->mapped = mapped;
    if (held)
        shmdt(held);
}

/* Collective. No rank gives up, and so frees its part, before all have attached it. */
static ferry_status reach_neighbors(transport *t, window *w, ferry_view *view)
{
    uint64_t by_address = false;
    for (int rank = 0; rank < view->size; rank++) {
        if (rank == view->rank || view->hosts[rank] != view->hosts[view->rank])
            continue;
        const int peer = view->peers[rank];
        reach_neighbor(t, w, rank, peer);
        by_address |= t->peers[peer].single_copy && !w->targets[rank].mapped;
    }
    ferry_status status = t->instance->core->allgather(view, NULL, NULL, 0);
    if (status == FERRY_OK)
        status = exchange_greatest(view, &by_address);
    if (status != FERRY_OK || !by_address)
        return status;
    return t->instance->core->error(FERRY_DECLINED, "UCX has not put it in shared memory, so a "
                                                    "late put could write memory that was freed");
}

static ferry_status publish(transport *t, window *w, ferry_view *view)
{
    void *key = NULL;
    size_t key_bytes = 0;
    const ucs_status_t packed = ucp_rkey_pack(t->context, w->handle, &key, &key_bytes);
    if (packed != UCS_OK)
        return worker_error(t, "make a window's key", packed, NULL);
    ferry_status status = exchange_records(view, key, key_bytes, &w->keys);
    ucp_rkey_buffer_release(key);
    const uintptr_t base = (uintptr_t)w->base;
    const location mine = {base, view->host_count < view->size ? segment_at(base) : -1};
    if (status == FERRY_OK)
        status = t->instance->core->allgather(view, &mine, w->locations, sizeof mine);
    if (status == FERRY_OK && view->host_count < view->size)
        status = reach_neighbors(t, w, view);
    return status;
}

/* Each rank looks at its path to the next, a ring that passes through every host. */
static ferry_status check_paths(transport *t, const ferry_view *view)
{
    const ferry_services *core = t->instance->core;
    if (t->timeout != 0 && view->host_count < view->size)
        return core->error(FERRY_DECLINED, "a stopped rank could write a window on its own host "
                                           "after the timeout");
    if (!t->alarm.page && view->host_count < view->size)
        return core->error(FERRY_DECLINED, "a host's ranks share no flag that could stop a put");
    const int next = view->peers[(view->rank + 1) % view->size];
    if (!endpoint_to(t, next) || t->peers[next].over_tcp)
        return core->error(FERRY_DECLINED, "UCX only imitates remote access over TCP, and its "
                                           "imitation ends the process when a peer dies");
    return FERRY_OK;
}

ferry_status windows_create(ferry_region *region)
{
    transport *t = transport_of(region->view);
    const size_t size = (size_t)region->view->size;
    ferry_status status = check_paths(t, region->view);
    if (status != FERRY_OK)
        return status;
    if (region->bytes > PTRDIFF_MAX) /* UCX would round it up to nothing */
        return out_of_memory(t->instance, "a window that large");
    window *w = calloc(1, sizeof *w + size * sizeof *w->targets);
    if (!w)
        return out_of_memory(t->instance, "a window");
    w->next = t->windows;
    t->windows = w;
    w->size = region->view->size;
    w->locations = calloc(size, sizeof *w->locations);
    w->written = calloc(size, sizeof *w->written);

    status = w->locations && w->written ? map_memory(t, w, region->bytes ? region->bytes : 1)
                                        : out_of_memory(t->instance, "a window");
    if (status == FERRY_OK)
        status = publish(t, w, region->view);
    if (status != FERRY_OK) {
        destroy(t, w);
        return status;
    }
    region->base = w->base;
    region->state = w;
    return FERRY_OK;
}

/* Without a fence a put may be on its way, so the memory then stays for as long as the worker. */
void windows_free(ferry_region *region, bool failed)
{
    transport *t = transport_of(region->view);
    if (!failed || !t->worker)
        destroy(t, region->state);
}

void windows_forget_keys(transport *t)
{
    for (window *w = t->windows; w; w = w->next)
        forget_keys(w);
}

void windows_free_all(transport *t)
{
    while (t->windows)
        destroy(t, t->windows);
}

static ferry_status start_access(ferry_access *access, bool is_put)
{
    const ferry_view *view = access->region->view;
    window *w = access->region->state;
    if (access->rank == view->rank) {
        char *own = (char *)w->base + access->offset;
        memmove(is_put ? own : access->buffer, is_put ? access->buffer : own, access->bytes);
        return FERRY_OK;
    }
    transport *t = transport_of(view);
    target *remote = &w->targets[access->rank];
    const int peer = view->peers[access->rank];
    if (remote->mapped) {
        char *theirs = remote->mapped + access->offset;
        return alarm_copy(&t->alarm, peer, is_put ? theirs : access->buffer,
                          is_put ? access->buffer : theirs, access->bytes)
                   ? FERRY_OK
                   : FERRY_AGAIN;
    }
    ucp_ep_h endpoint = alarm_is_raised(&t->alarm) ? NULL : reach(t, w, access->rank, peer);
    if (!endpoint)
        return FERRY_AGAIN;

    if (is_put && !remote->written) {
        remote->written = true;
        w->written[w->written_count++] = access->rank;
    }
    operation *accessing = access->task.room;
    ucp_request_param_t parameters;
    operation_prepare(accessing, &access->task, peer, &parameters);
    operation_use(accessing, access->buffer, access->bytes, &parameters);
    const uint64_t address = w->locations[access->rank].base + access->offset;
    return operation_started(accessing, is_put
                                            ? ucp_put_nbx(endpoint, access->buffer, access->bytes,
                                                          address, remote->key, &parameters)
                                            : ucp_get_nbx(endpoint, access->buffer, access->bytes,
                                                          address, remote->key, &parameters));
}

ferry_status windows_put(ferry_access *access)
{
    return start_access(access, true);
}

ferry_status windows_get(ferry_access *access)
{
    return start_access(access, false);
}

/* Flushing the whole worker would also wait for peers outside the window's communicator. */
ferry_status windows_flush(ferry_access *access)
{
    const ferry_view *view = access->region->view;
    const transport *t = transport_of(view);
    window *w = access->region->state;
    atomic_thread_fence(memory_order_seq_cst); /* for peers that map this memory */

    w->unflushed = 0;
    while (w->written_count > 0) {
        const int rank = w->written[--w->written_count];
        const int peer = view->peers[rank];
        target *remote = &w->targets[rank];
        remote->written = false;

        ucp_request_param_t parameters;
        operation_prepare(&remote->flush, &access->task, peer, &parameters);
        remote->flush.unfinished = &w->unflushed;
        void *result = ucp_ep_flush_nbx(t->peers[peer].endpoint, &parameters);
        if (operation_started(&remote->flush, result) == FERRY_AGAIN)
            w->unflushed++;
    }
    return w->unflushed > 0 ? FERRY_AGAIN : FERRY_OK;
}
