/* Takes a collective to whoever runs it: the first plugin that wants it, or else a schedule. */
#include "collectives/collectives.h"

#include "base/error.h"
#include "collectives/check.h"
#include "collectives/engine.h"
#include "fault/mismatch.h"
#include "runtime/failure.h"
#include "runtime/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static INLINED ferry_collective_slot slot_of(const binding *by, ferry_collective collective)
{
#define OFFSET(constant, name, slot) [constant] = offsetof(ferry_plugin_descriptor, slot),
    static const uint16_t offsets[COLLECTIVES] = {EACH_COLLECTIVE(OFFSET)};
#undef OFFSET
    ferry_collective_slot slot = NULL;
    memcpy(&slot, (const char *)by->slots + offsets[collective], sizeof slot);
    return slot;
}

/* How many of the bindings may take this call. The transport is the last. */
static int bindings_asked(const ferry_comm *comm, const ferry_call *call)
{
    if (comm->engine->forced & ONLY(call->collective))
        return 0;
    if (!comm->engine->prefers_levels)
        return comm->binding_count;
    const setup where = engine_setup(comm);
    return comm->binding_count - table_prefers_levels(&where, call);
}

/* The same, for a call that is starting. A rank may have run ahead in a call that the transport did
 * not see, so one that it compares stands for the earlier ones too. */
static int ask_bindings(ferry_request *request)
{
    const ferry_comm *const comm = request->comm;
    const int asked = bindings_asked(comm, &request->call);
    if (asked == comm->binding_count && comm->engine->runs_ahead)
        request->call.signature ^= request->earlier_calls;
    return asked;
}

static void bypass_transport(const ferry_request *request)
{
    binding *const transport = request->comm->transport;
    if (transport->slots->bypassed)
        transport->slots->bypassed(&transport->view, &request->call);
}

/* Answers as the slot that took the call did, or declines. */
static ferry_status offer_to_plugins(ferry_request *request)
{
    const ferry_comm *comm = request->comm;
    const int asked = comm->engine->withholds ? ask_bindings(request) : comm->binding_count;
    for (int i = 0; i < asked; i++) {
        const ferry_collective_slot slot = slot_of(&comm->bindings[i], request->call.collective);
        if (!slot)
            continue;
        request->task.view = &comm->bindings[i].view;
        const ferry_status answer = slot(&request->call);
        if (answer == FERRY_DECLINED)
            continue;
        if (i < comm->binding_count - 1)
            bypass_transport(request);
        return answer;
    }
    if (asked < comm->binding_count)
        bypass_transport(request);
    return FERRY_DECLINED;
}

/* A schedule's messages match only if all earlier calls did, so a call in which every rank hears
 * from every other confirms them all. */
static OUT_OF_LINE ferry_status start_schedule(ferry_request *request)
{
    ferry_comm *const comm = request->comm;
    request->task.view = NULL;
    comm->needs_closing = collective_runs_ahead(request->call.collective) && !request->parent &&
                          !comm->engine->checked && comm->size > 1;
    if (comm->needs_closing)
        comm->unconfirmed = mismatch_describe(request);
    queue_add(&comm->engine->work, request);
    return FERRY_AGAIN;
}

/* Answers as a slot does, and never declines. */
static ferry_status hand_on(ferry_request *request)
{
    const ferry_status answer = offer_to_plugins(request);
    return answer == FERRY_DECLINED ? start_schedule(request) : answer;
}

static INLINED void begin(ferry_request *request)
{
    request->call.sequence = ++request->comm->sequence;
    request->call.signature = call_signature(&request->call, request->comm->size);
    request->earlier_calls = request->comm->calls;
    request_begin(request, REQUEST_CALL, NULL);
}

static ferry_status refuse_on_device(const ferry_comm *comm, const ferry_call *call)
{
    const char *const reason = ferry_last_error();
    return error_set(
        FERRY_ERR_UNSUPPORTED,
        "%s on %s: the device plugin '%s' does not offer it (%s); copy the data to the "
        "host and use a host communicator",
        ferry_collective_name(call->collective), comm->name, comm->transport->slots->name,
        *reason ? reason : "it gives no reason");
}

/* A call that is declined, or whose arguments the plugin refuses, is as if it had not been made. */
static ferry_status start_on_device(ferry_request *request)
{
    error_preset("");
    const ferry_status answer = offer_to_plugins(request);
    if (answer != FERRY_DECLINED && answer != FERRY_ERR_ARGUMENT)
        return request_started(request, answer);
    request->comm->sequence--;
    request->status =
        answer == FERRY_DECLINED ? refuse_on_device(request->comm, &request->call) : answer;
    request_record_end(request, true);
    return request->status;
}

/* A call must reach the stream before its start returns, or it would lose its place there, or miss
 * its capture. So only a blocking one is compared first, and any other while it runs. */
static ferry_status start_checked_on_device(ferry_request *request)
{
    engine *e = request->comm->engine;
    world *const w = request->comm->world;
    const bool blocking = request->call.form == FERRY_BLOCKING;
    /* A plugin in part may wait in its slot for ranks that themselves wait for this description. */
    const bool tells_first = blocking || request->comm->transport != request->comm->bindings;
    if (!blocking)
        (void)progress(w); /* or the comparisons of calls that end at once would pile up */
    if (tells_first && e->agreed != request->call.signature) { /* else it repeats a refused call */
        e->agreed = request->call.signature;
        check_on_device(request);
    }
    if (has_failed(w))
        return request_started(request, failure_report(w));
    const ferry_status status = start_on_device(request);
    if (!tells_first && (status == FERRY_OK || status == FERRY_AGAIN))
        check_on_device(request);
    return status;
}

static INLINED void add_to_history(ferry_comm *comm, ferry_collective collective,
                                   uint64_t signature)
{
    comm->calls = hash_word(comm->calls, signature);
    if (comm->engine->runs_ahead)
        comm->needs_closing = collective_runs_ahead(collective);
}

static OUT_OF_LINE ferry_status start_indirectly(ferry_request *request)
{
    ferry_comm *const comm = request->comm;
    begin(request);
    if (comm->on_device)
        return comm->engine->checked ? start_checked_on_device(request) : start_on_device(request);
    add_to_history(comm, request->call.collective, request->call.signature);
    if (!comm->engine->checked)
        return request_started(request, hand_on(request));
    queue_add(&comm->engine->checks, request);
    return request_started(request, FERRY_AGAIN);
}

INLINED ferry_status collective_start_as(ferry_request *request, ferry_collective collective)
{
    ferry_comm *const comm = request->comm;
    if (UNLIKELY(!comm->engine->is_direct))
        return start_indirectly(request);
    request->call.collective = collective; /* so that the compiler knows it again */
    begin(request);
    add_to_history(comm, collective, request->call.signature);
    request->task.view = &comm->transport->view;
    const ferry_collective_slot slot = slot_of(comm->transport, collective);
    const ferry_status answer = slot ? slot(&request->call) : FERRY_DECLINED;
    return request_started(request, answer == FERRY_DECLINED ? start_schedule(request) : answer);
}

ferry_status collective_start(ferry_request *request)
{
    return collective_start_as(request, request->call.collective);
}

/* A plugin that compares the phases' signatures so compares the whole calls, and the earlier. */
static ferry_status start_phase(ferry_request *request)
{
    const ferry_request *const whole = request->parent;
    begin(request);
    request->call.signature ^=
        hash_word(whole->earlier_calls ^ mismatch_common_counts(&whole->call, whole->comm->size),
                  whole->call.signature);
    return request_started(request, hand_on(request));
}

ferry_status collective_explain(ferry_comm *comm, ferry_call *call, ferry_choice *choice)
{
    error_preset("");
    for (int i = 0; i < bindings_asked(comm, call); i++) {
        binding *by = &comm->bindings[i];
        if (!slot_of(by, call->collective))
            continue;
        *choice = (ferry_choice){.plugin = by->slots->name};
        call->task = (ferry_task){.view = &by->view};
        const ferry_status answer =
            by->slots->explain ? by->slots->explain(call, choice) : FERRY_OK;
        if (answer != FERRY_DECLINED)
            return answer;
    }
    if (comm->on_device)
        return refuse_on_device(comm, call);
    const setup where = engine_setup(comm);
    *choice = (ferry_choice){.plugin = "core"};
    (void)snprintf(choice->algorithm, sizeof choice->algorithm, "%s",
                   table_choose(&where, call)->name);
    return FERRY_OK;
}

/* ---- A communicator's queues ------------------------------------------------------------ */

setup engine_setup(const ferry_comm *comm)
{
    return (setup){.choices = comm->world->algorithms,
                   .rank = comm->rank,
                   .size = comm->size,
                   .map = comm->domains ? &comm->engine->map : NULL,
                   .reproducible = comm->world->reproducible};
}

static void build_work(const ferry_comm *comm, const ferry_call *call, schedule *s)
{
    const setup where = engine_setup(comm);
    table_build(&where, call, table_choose(&where, call), s);
}

static void after_work(ferry_request *request)
{
    request_complete(request, FERRY_OK);
}

static void after_check(ferry_request *request)
{
    const ferry_status answer = hand_on(request);
    /* `ferry check` reads these lines, to find a plugin that declines on some ranks only. */
    const ferry_view *const taker = request->task.view;
    log_write(&request->comm->world->log, FERRY_LOG_DEBUG, "%s #%" PRIu64 " on %s goes to %s",
              ferry_collective_name(request->call.collective), request->call.sequence,
              request->comm->name, taker ? binding_of(taker)->slots->name : "core");
    if (answer != FERRY_AGAIN)
        request_complete(request, answer);
}

static const queue_role working = {
    .serves_plans = true, .build = build_work, .start_phase = start_phase, .done = after_work};

/* One at a time, so that the calls reach the plugins in the order of their sequence numbers. */
static const queue_role checking = {.code = CHECK_CODE, .build = check_build, .done = after_check};

static const queue_role closing = {.code = CLOSING_CODE, .build = check_build, .done = after_work};

/* Without the memory for it, the other ranks give up on theirs. */
void collectives_start_closing(ferry_comm *comm)
{
    const bool needed = comm->needs_closing && !has_failed(comm->world);
    ferry_request *const request = needed ? request_create(comm) : NULL;
    comm->needs_closing = false;
    if (!request)
        return;
    request->call = (ferry_call){.collective = FERRY_BARRIER, .element_bytes = 1};
    request->then = request_destroy;
    request_begin(request, REQUEST_CLOSING, NULL);
    queue_add(&comm->engine->closing, request);
    if (request_started(request, FERRY_AGAIN) != FERRY_AGAIN)
        request_destroy(request);
}

ferry_status collectives_attach(ferry_comm *comm)
{
    engine *e = calloc(1, sizeof *e);
    if (!e)
        return error_memory("a communicator's collectives");
    comm->engine = e;
    queue_init(&e->work, &working);
    queue_init(&e->checks, &checking);
    queue_init(&e->closing, &closing);
    list_init(&e->comparisons);
    e->checked = comm->world->check && comm->size > 1;
    if (comm->on_device)
        return FERRY_OK;
    e->runs_ahead = comm->binding_count > 0 &&
                    (comm->transport->slots->traits & FERRY_RUNS_AHEAD) && !e->checked;
    e->forced = table_forced(comm->world->algorithms);
    e->prefers_levels = comm->domains && comm->host_count == 1;
    e->withholds = e->prefers_levels || e->forced;
    e->is_direct = comm->binding_count == 1 && !e->withholds && !e->checked;
    return comm->domains ? domain_map_init(&e->map, comm->size, comm->domains) : FERRY_OK;
}

void collectives_detach(ferry_comm *comm)
{
    engine *e = comm->engine;
    if (!e)
        return;
    queue_free(&e->work);
    queue_free(&e->checks);
    queue_free(&e->closing);
    check_abandon(&e->comparisons);
    domain_map_free(&e->map);
    free(e);
    comm->engine = NULL;
}
