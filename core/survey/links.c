/* Times the links between ranks, by cyclic shifts: in shift s, rank r times its link to r + s.
 *
 * A shift is taken in turns, in each of which a rank has one partner at most. So the pairs load the
 * network together, but a slow link cannot make its neighbours look slow. */
#include "survey/links.h"

#include "base/clock.h"
#include "base/error.h"
#include "comm/device.h"
#include "comm/internal.h"
#include "rma/window.h"
#include "runtime/message.h"
#include "runtime/wait.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The best trip counts, which leaves out connecting, first touches and a busy processor. */
enum { EMPTY_TRIPS = 32, FULL_TRIPS = 5 };
enum { TURNS = 3 };
enum { TAG_LINKS = 1 }; /* a bootstrap group's is 0 */

typedef struct {
    ferry_comm *comm;   /* a host communicator */
    ferry_comm *device; /* or NULL; its messages begin and end in `window`, as a program's would */
    ferry_window *window;
    void *buffer;
    size_t bytes;
    double *latency, *bandwidth; /* this rank's rows */
} survey;

/* A shift splits the ranks into cycles. Along each, the links take turns 0 and 1 alternately, and
 * the one that closes a cycle of odd length takes turn 2. */
static int turn_of(int from, int shift, int size)
{
    int length = 1;
    int first = from;
    int steps_to_first = 0;
    for (int rank = (from + shift) % size; rank != from; rank = (rank + shift) % size, length++) {
        if (rank < first) {
            first = rank;
            steps_to_first = length;
        }
    }
    const int position = (length - steps_to_first) % length;
    return length % 2 == 1 && position == length - 1 ? 2 : position % 2;
}

static ferry_status transfer(const survey *self, bool sending, size_t bytes, int rank)
{
    void *const on_device = ferry_window_base(self->window);
    ferry_request request;
    request_init(&request, self->comm);
    if (sending && self->device)
        TRY(device_download(self->device, self->buffer, on_device, bytes));
    if (sending)
        (void)message_send(&request, TRAFFIC_SETUP, self->buffer, bytes, rank, TAG_LINKS, false);
    else
        (void)message_receive(&request, TRAFFIC_SETUP, self->buffer, bytes, rank, TAG_LINKS);
    TRY(wait_for(&request));
    return !sending && self->device ? device_upload(self->device, on_device, self->buffer, bytes)
                                    : FERRY_OK;
}

/* A trip is `bytes` one way, and an empty message back. */
static ferry_status time_trips(const survey *self, bool sending, int rank, size_t bytes, int trips,
                               double *seconds)
{
    int64_t best = INT64_MAX;
    for (int i = 0; i < trips; i++) {
        const int64_t start = clock_now();
        TRY(transfer(self, sending, bytes, rank));
        TRY(transfer(self, !sending, 0, rank));
        const int64_t took = clock_now() - start;
        best = took < best ? took : best;
    }
    *seconds = (double)(best > 0 ? best : 1) / (double)SECOND;
    return FERRY_OK;
}

static ferry_status time_link(const survey *self, bool sending, int rank)
{
    double empty = 0;
    double full = 0;
    TRY(time_trips(self, sending, rank, 0, EMPTY_TRIPS, &empty));
    TRY(time_trips(self, sending, rank, self->bytes, FULL_TRIPS, &full));
    if (sending) {
        self->latency[rank] = empty / 2;
        self->bandwidth[rank] = (double)self->bytes / ((full > empty ? full : empty) - empty / 2);
    }
    return FERRY_OK;
}

static ferry_status time_shift(const survey *self, int shift)
{
    ferry_comm *const comm = self->comm;
    const int source = (comm->rank - shift + comm->size) % comm->size;
    for (int turn = 0; turn < TURNS; turn++) {
        TRY(internal_barrier(comm));
        if (turn_of(comm->rank, shift, comm->size) == turn)
            TRY(time_link(self, true, (comm->rank + shift) % comm->size));
        else if (turn_of(source, shift, comm->size) == turn)
            TRY(time_link(self, false, source));
    }
    return FERRY_OK;
}

static ferry_status share_rows(ferry_comm *comm, const double *row, double *matrix)
{
    return internal_run(comm, (ferry_call){.collective = FERRY_ALLGATHER,
                                           .type = FERRY_FLOAT64,
                                           .count = (size_t)comm->size,
                                           .in = row,
                                           .out = matrix});
}

static ferry_status run(survey *self, double *latency, double *bandwidth)
{
    ferry_comm *const comm = self->comm;
    if (!self->buffer)
        return error_set(FERRY_ERR_RESOURCE, "out of memory for %zu bytes", self->bytes);
    if (self->device)
        TRY(device_await_stream(self->device));
    uint64_t other = 0;
    TRY(internal_compare(comm, self->bytes, &other));
    if (other != self->bytes)
        return error_set(FERRY_ERR_MISMATCH,
                         "it times %zu bytes, but another rank %" PRIu64 "; all must give the same",
                         self->bytes, other);

    if (self->device) /* after a failure, it goes with the world */
        TRY(window_create(self->device, WINDOW_EQUAL, NULL, self->bytes, &self->window));
    memset(self->buffer, 1, self->bytes); /* pages never written would all be one, and in cache */
    self->latency[comm->rank] = self->bandwidth[comm->rank] = 0;
    for (int shift = 1; shift < comm->size; shift++)
        TRY(time_shift(self, shift));
    if (self->device)
        TRY(window_free(self->window));
    TRY(share_rows(comm, self->latency, latency));
    return share_rows(comm, self->bandwidth, bandwidth);
}

ferry_status links_measure(ferry_comm *comm, size_t bytes, double *latency, double *bandwidth)
{
    const size_t row = (size_t)comm->rank * (size_t)comm->size;
    survey self = {.comm = comm_host(comm),
                   .device = comm->on_device ? comm : NULL,
                   .buffer = malloc(bytes + 1),
                   .bytes = bytes,
                   .latency = latency + row,
                   .bandwidth = bandwidth + row};
    const ferry_status status =
        fail_world_on_error(comm, "measure_links", run(&self, latency, bandwidth));
    free(self.buffer);
    return status;
}
