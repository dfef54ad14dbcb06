/* Times a ping-pong over Ferry's ucx plugin and on bare UCP, in alternating turns of one run.
 *
 *     ferry run -n 2 --backend ucx ucx-pingpong
 *
 * Bare UCP has UCX's defaults, with which a peer's death may end the process or go unnoticed. */
#include <ferry/ferry.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucp/api/ucp.h>

enum { TURNS = 41, LONGEST = 4 << 20, ADDRESS_BYTES = 4096 };
enum { BARE, FERRY, WAYS };

static ferry_comm *world;
static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h endpoint;
static char outgoing[LONGEST], incoming[LONGEST];

static void require(bool holds, const char *what)
{
    if (!holds) {
        (void)fprintf(stderr, "ucx-pingpong: %s failed. %s\n", what, ferry_last_error());
        exit(1);
    }
}

static void open_bare(void)
{
    const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                   .features = UCP_FEATURE_TAG};
    require(ucp_init(&features, NULL, &context) == UCS_OK, "ucp_init");
    require(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker) == UCS_OK,
            "ucp_worker_create");

    static char addresses[2][ADDRESS_BYTES];
    char *mine = addresses[ferry_rank(world)];
    ucp_worker_attr_t own = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    require(ucp_worker_query(worker, &own) == UCS_OK && own.address_length <= ADDRESS_BYTES,
            "ucp_worker_query");
    memcpy(mine, own.address, own.address_length);
    ucp_worker_release_address(worker, own.address);
    require(ferry_allgather(world, mine, addresses, ADDRESS_BYTES, FERRY_BYTE) == FERRY_OK,
            "ferry_allgather");

    const ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                  .address =
                                      (const ucp_address_t *)addresses[1 - ferry_rank(world)]};
    require(ucp_ep_create(worker, &peer, &endpoint) == UCS_OK, "ucp_ep_create");
}

static void transfer(int way, bool sends, size_t bytes, int other)
{
    if (way == FERRY) {
        require((sends
                     ? ferry_send(world, outgoing, bytes, FERRY_BYTE, other, 0)
                     : ferry_recv(world, incoming, bytes, FERRY_BYTE, other, 0, NULL)) == FERRY_OK,
                "a message");
        return;
    }
    static const ucp_request_param_t plain;
    void *request = sends ? ucp_tag_send_nbx(endpoint, outgoing, bytes, 0, &plain)
                          : ucp_tag_recv_nbx(worker, incoming, bytes, 0, UINT64_MAX, &plain);
    if (!request)
        return;
    require(!UCS_PTR_IS_ERR(request), "a bare message");
    while (ucp_request_check_status(request) == UCS_INPROGRESS)
        ucp_worker_progress(worker);
    ucp_request_free(request);
}

static double microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* Half a round trip. The first trips, which wake the peer and warm the caches, do not count. */
static double time_turn(int way, size_t bytes, int trips)
{
    const int rank = ferry_rank(world);
    double start = 0;
    for (int trip = -2; trip < trips; trip++) {
        if (trip == 0)
            start = microseconds();
        transfer(way, rank == 0, bytes, 1 - rank);
        transfer(way, rank == 1, bytes, 1 - rank);
    }
    return (microseconds() - start) / trips / 2;
}

static int compare(const void *left, const void *right)
{
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static void measure(size_t bytes)
{
    for (int way = 0; way < WAYS; way++)
        time_turn(way, bytes, 10);
    int trips = 2 + (int)(1500 / time_turn(FERRY, bytes, 10)); /* some 3 ms a turn */
    require(ferry_bcast(world, &trips, 1, FERRY_INT32, 0) == FERRY_OK, "ferry_bcast");

    double times[WAYS][TURNS];
    for (int turn = 0; turn < TURNS; turn++)
        for (int way = 0; way < WAYS; way++)
            times[way][turn] = time_turn(way, bytes, trips);
    double median[WAYS];
    for (int way = 0; way < WAYS; way++) {
        qsort(times[way], TURNS, sizeof(double), compare);
        median[way] = times[way][TURNS / 2];
    }
    if (ferry_rank(world) == 0)
        printf("%8zu %9.3f %9.3f %6.2f\n", bytes, median[FERRY], median[BARE],
               median[FERRY] / median[BARE]);
}

int main(void)
{
    setenv("UCX_MODULES", "all", 0); /* Ferry would leave cma unloaded, also for bare UCP */
    const ferry_options options = {.size = sizeof options, .settings = "backend = ucx"};
    require(ferry_init(&options, &world) == FERRY_OK, "ferry_init");
    require(ferry_size(world) == 2, "starting exactly 2 ranks");
    open_bare();
    memset(outgoing, 1, sizeof outgoing);

    if (ferry_rank(world) == 0)
        printf("UCX %s; microseconds one way, the median of %d turns\n%8s %9s %9s %6s\n",
               ucp_get_version_string(), TURNS, "bytes", "Ferry", "UCP", "ratio");
    const size_t lengths[] = {8, 64, 256, 4096, 16384, 32768, 65536, 1 << 20, LONGEST};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        measure(lengths[i]);

    require(ferry_finalize(world) == FERRY_OK, "ferry_finalize");
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    return 0;
}
