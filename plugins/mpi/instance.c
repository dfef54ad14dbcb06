/* Opens a link, moves it along, and closes it. */
#include "instance.h"

#include "entry_barrier.h"
#include "payloads.h"
#include "boot.h"
#include "finalize.h"
#include "epochs.h"
#include "library.h"
#include "packets.h"
#include "receive.h"
#include "send.h"
#include "settings.h"

#include <stdio.h>
#include <stdlib.h>

/* The notice of a failure must travel whole, since its sender may not stay. */
enum { EAGER_LIMIT_MIN = 1 << 10, EAGER_LIMIT_MAX = 16 << 20 };
/* By measurement, two copies of more than 4 KiB cost as much as an offer. */
enum { EAGER_LIMIT_USUAL = SLICE_BYTES < 4096 ? SLICE_BYTES : 4096 };

/* While a blocking call waits for a transfer, any other call of MPI delays the news of its end. */
enum { POLLS_A_READING = 8 };

static void fail(mpi_link *link, ferry_status status, const char *what, const char *why)
{
    link->failed = true;
    if (!link->instance)
        return;
    const ferry_instance *instance = link->instance;
    ferry_failure failure = {.status = status, .rank = instance->world_ranks[instance->peer]};
    (void)snprintf(failure.text, sizeof failure.text, "%.60s failed on rank %d: %.400s", what,
                   failure.rank, why);
    link->core->fail(link->instance, &failure);
}

void link_out_of_memory(mpi_link *link)
{
    fail(link, FERRY_ERR_RESOURCE, "a transfer over MPI", "out of memory");
}

void *link_allocate(mpi_link *link, size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        link_out_of_memory(link);
    return memory;
}

void link_fail(mpi_link *link, const char *call, int code)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    fail(link, FERRY_ERR_TRANSPORT, call, text);
}

bool link_is_usable(mpi_link *link)
{
    if (!ending_is_finalized())
        return true;
    fail(link, FERRY_ERR_TRANSPORT, "a call over MPI",
         "MPI_Finalize was called first; call it after ferry_finalize");
    return false;
}

static int make_comm(MPI_Comm parent, int size, const int *ranks, MPI_Comm *comm)
{
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group some = MPI_GROUP_NULL;
    MPI_Comm_group(parent, &all);
    int code = MPI_Group_incl(all, size, ranks, &some);
    if (code == MPI_SUCCESS) {
        code = MPI_Comm_create_group(parent, some, 0, comm);
        MPI_Group_free(&some);
    }
    MPI_Group_free(&all);
    return code == MPI_SUCCESS ? MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN) : code;
}

ferry_status link_make_comm(const ferry_view *view, MPI_Comm *comm)
{
    const mpi_link *link = link_of(view);
    const int code = make_comm(link->bodies, view->size, view->peers, comm);
    return code == MPI_SUCCESS ? FERRY_OK
                               : library_error(link->core, "MPI_Comm_create_group", code);
}

static ferry_status duplicate(const ferry_instance *instance, MPI_Comm parent, MPI_Comm *copy)
{
    /* MPI may write to it until the request ends, which it never does if a rank has given up. */
    MPI_Comm *made = malloc(sizeof(MPI_Comm));
    if (!made)
        return instance->core->error(FERRY_ERR_RESOURCE, "no memory for a communicator");
    MPI_Request request = MPI_REQUEST_NULL;
    const int code = MPI_Comm_idup(parent, made, &request);
    const ferry_status status =
        library_await(instance->core, "MPI_Comm_idup", code, &request, instance->timeout, made);
    if (status != FERRY_OK)
        return status;
    *copy = *made;
    free(made);
    MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN);
    return FERRY_OK;
}

/* MPI can select or reorder ranks only by blocking. A split, unlike the other way, sends nothing
 * that the program's receives could match. */
static ferry_status make_first_comm(const ferry_view *view, const int *ranks, MPI_Comm *comm)
{
    MPI_Comm parent = library_parent(view->instance);
    int size = 0;
    MPI_Comm_size(parent, &size);
    int in_order = 0;
    while (in_order < view->size && ranks[in_order] == in_order)
        in_order++;
    if (in_order == size)
        return duplicate(view->instance, parent, comm);
    const int code = size == view->size ? MPI_Comm_split(parent, 0, view->rank, comm)
                                        : make_comm(parent, view->size, ranks, comm);
    if (code != MPI_SUCCESS)
        return library_error(view->instance->core, "making a communicator", code);
    MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
    return FERRY_OK;
}

/* In both communicators a peer's number is its rank. */
static ferry_status connect_peers(mpi_link *link, ferry_view *view)
{
    int *ranks = calloc((size_t)view->size, sizeof *ranks);
    if (!ranks)
        return link->core->error(FERRY_ERR_RESOURCE, "no memory for a list of MPI's ranks");
    ferry_status status = boot_join(view, ranks);
    ending_sweep();
    if (status == FERRY_OK)
        status = make_first_comm(view, ranks, &link->packets);
    free(ranks);
    return status == FERRY_OK ? duplicate(view->instance, link->packets, &link->bodies) : status;
}

/* The core's lock serializes the calls on a world, so MPI_THREAD_SERIALIZED is enough for any. */
static void lower_thread_level(ferry_instance *instance)
{
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    if (level == MPI_THREAD_SINGLE)
        instance->thread_level = FERRY_THREAD_SINGLE;
    else if (level == MPI_THREAD_FUNNELED && instance->thread_level != FERRY_THREAD_SINGLE)
        instance->thread_level = FERRY_THREAD_FUNNELED;
}

static mpi_link *link_create(ferry_instance *instance, size_t eager_limit)
{
    const int64_t slices = instance->settings[SETTING_SLICES].number;
    mpi_link *link = malloc(sizeof *link);
    if (!link)
        return NULL;
    *link = (mpi_link){.core = instance->core,
                       .instance = instance,
                       .peer_count = instance->peer_count,
                       .packets = MPI_COMM_NULL,
                       .bodies = MPI_COMM_NULL,
                       .eager_limit = eager_limit,
                       .slices = slices ? (size_t)slices : SLICES_USUAL,
                       .staged = instance->timeout != 0,
                       .lines.peers = calloc((size_t)instance->peer_count, sizeof(peer_line)),
                       .runs.peers = calloc((size_t)instance->peer_count, sizeof(run_pair)),
                       .has_stopped = calloc((size_t)instance->peer_count, sizeof(bool)),
                       .exit_timeout = instance->settings[SETTING_EXIT_TIMEOUT].number};
    if (inbox_create(&link->inbox, sizeof(whole_packet) + eager_limit) && link->has_stopped &&
        link->lines.peers && link->runs.peers && operations_create(link))
        return link;
    link_free(link);
    return NULL;
}

void link_free(mpi_link *link)
{
    inbox_free(&link->inbox);
    operations_free(&link->operations);
    epochs_disown(link);
    free(link->arrivals);
    if (link->bodies != MPI_COMM_NULL)
        MPI_Comm_free(&link->bodies);
    if (link->packets != MPI_COMM_NULL)
        MPI_Comm_free(&link->packets);
    free(link->outgoing);
    free(link->lines.peers);
    free(link->runs.peers);
    free(link->has_stopped);
    free(link);
}

ferry_status link_open(ferry_view *view)
{
    ferry_instance *instance = view->instance;
    const ferry_value *limit = &instance->settings[SETTING_EAGER_LIMIT];
    const size_t eager_limit = limit->number ? (size_t)limit->number : EAGER_LIMIT_USUAL;
    if (eager_limit < EAGER_LIMIT_MIN || eager_limit > EAGER_LIMIT_MAX)
        return instance->core->error(FERRY_ERR_CONFIG,
                                     "mpi.eager_limit is %s: give 1K to 16M, or 0", limit->text);
    mpi_link *link = link_create(instance, eager_limit);
    if (!link)
        return instance->core->error(FERRY_ERR_RESOURCE, "no memory to open the mpi plugin");
    ferry_status status = connect_peers(link, view);
    if (status == FERRY_OK) {
        lower_thread_level(instance);
        status = arrivals_open(link, view);
    }
    if (status != FERRY_OK) {
        link_free(link);
        return status;
    }
    inbox_refill(link);
    ending_enrol();
    instance->state = link;
    return FERRY_OK;
}

static bool take_in(mpi_link *link)
{
    link->polls = 0;
    return receiving_progress(link);
}

static bool advance(mpi_link *link)
{
    if (!link_is_usable(link))
        return false;
    /* First, or guesses that all end at their first poll would leave the inbox unread. */
    if (++link->polls >= POLLS_A_READING && take_in(link))
        return true;
    /* Whoever waited for a send may post the answer's receive before the answer counts as early. */
    const operation_table *under_way = &link->operations;
    if (under_way->count > 0 && operations_progress(link))
        return true;
    return !(under_way->count == 1 && under_way->entries[0].awaited) && take_in(link);
}

bool link_progress(ferry_instance *instance)
{
    return advance(instance->state);
}

/* MPI has nothing to sleep on, and moves a long message only while it is polled. So new transfers
 * are allowed a millisecond, and the time that they take at 100 MB a second. */
bool link_wait(ferry_instance *instance, ferry_wakeup *wakeup)
{
    mpi_link *link = instance->state;
    operation_table *under_way = &link->operations;
    const int64_t now = clock_now();
    if (under_way->count == 0) {
        link->busy_until = 0;
    } else if (under_way->recent_bytes > 0) {
        if (link->busy_until < now + MILLISECOND)
            link->busy_until = now + MILLISECOND;
        link->busy_until += 10 * (int64_t)under_way->recent_bytes;
    }
    under_way->recent_bytes = 0;
    link->polls = POLLS_A_READING;
    wakeup->nanoseconds = MILLISECOND;
    ending_sweep();
    return now > link->busy_until;
}

/* From here on the link serves no task, but still drains what its peers send. */
static void stop(mpi_link *link)
{
    ferry_instance *instance = link->instance;
    if (!instance)
        return;
    link->instance = NULL;
    link->stopped_at = clock_now();
    sending_stop(link);
    receiving_stop(link, instance);
    operations_forget_tasks(&link->operations);
}

static bool is_quiet(const mpi_link *link)
{
    return link->operations.count == 0 && !link->refused && !link->claiming;
}

bool link_is_finished(mpi_link *link)
{
    advance(link);
    return link->stopped_count == link->peer_count && is_quiet(link);
}

static bool is_lingering(const mpi_link *link)
{
    return clock_now() - link->stopped_at < LINGER;
}

void link_abort(ferry_instance *instance)
{
    mpi_link *link = instance->state;
    link->failed = true;
    stop(link);
    while (!ending_is_finalized() && !link_is_finished(link) &&
           (is_lingering(link) || operations_hold_buffers(&link->operations)))
        clock_pause(link->stopped_at);
}

ferry_status link_close(ferry_instance *instance, bool failed)
{
    mpi_link *link = instance->state;
    if (failed || link->failed || ending_is_finalized()) {
        link_abort(instance);
    } else {
        stop(link);
        if (!link_is_finished(link) &&
            (is_lingering(link) || !is_quiet(link) || epochs_remain(link)))
            return FERRY_AGAIN;
        /* Freeing a window takes all peers, and they are all here only if none has failed. */
        if (!link->peer_failed)
            epochs_close(link);
    }
    ending_retire(link);
    return FERRY_OK;
}
