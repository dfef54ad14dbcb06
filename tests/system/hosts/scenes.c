/* The ranks' side of the tests across hosts. Each scene prints what it saw, for check.sh to judge.
 */
#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 256, RANKS_MAX = 16, ELEMENTS = 1 << 18 };

/* A bit for each world rank in `comm`. */
static unsigned members(ferry_comm *comm, int world_rank)
{
    unsigned bits = 1U << world_rank;
    CHECK_OK(ferry_allreduce(comm, &bits, &bits, 1, FERRY_UINT32, FERRY_BOR));
    return bits;
}

/* A line a rank, as the last rank sees it, and then what each rank's splits gave it. */
static void layout(ferry_comm *world)
{
    const int rank = ferry_rank(world);
    const int last = ferry_size(world) - 1;
    ferry_comm *host = NULL;
    ferry_comm *behind_switch = NULL;
    CHECK_OK(ferry_comm_split_host(world, &host));
    CHECK_OK(ferry_comm_split_switch(world, &behind_switch));
    CHECK(ferry_rank(host) == ferry_local_rank(world, rank));
    CHECK(ferry_host_count(host) == 1);
    CHECK(members(world, rank) == (2U << last) - 1);

    static char lines[RANKS_MAX][LINE_BYTES];
    const unsigned on_host = members(host, rank);
    (void)snprintf(lines[rank], LINE_BYTES, "host=%02x/%s switch=%02x", on_host,
                   ferry_backend(host), members(behind_switch, rank));
    CHECK_OK(ferry_gather(world, lines[rank], lines, LINE_BYTES, FERRY_BYTE, last));
    if (rank != last)
        return;
    printf("%s on %d hosts\n", ferry_backend(world), ferry_host_count(world));
    for (int each = 0; each <= last; each++)
        printf("%s index=%d local=%d %s %s\n", ferry_host_name(world, each),
               ferry_host_index(world, each), ferry_local_rank(world, each),
               ferry_switch_name(world, each), lines[each]);
}

static void allreduce(ferry_comm *world)
{
    static int values[ELEMENTS];
    const int size = ferry_size(world);
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < ELEMENTS; i++)
            values[i] = i + ferry_rank(world);
        CHECK_OK(ferry_allreduce(world, values, values, ELEMENTS, FERRY_INT32, FERRY_SUM));
        for (int i = 0; i < ELEMENTS; i++)
            CHECK(values[i] == i * size + size * (size - 1) / 2);
    }
}

static void bcast(ferry_comm *world)
{
    static int values[ELEMENTS];
    for (int round = 0; round < 4; round++) {
        const int root = round % ferry_size(world);
        for (int i = 0; i < ELEMENTS; i++)
            values[i] = i + ferry_rank(world);
        CHECK_OK(ferry_bcast(world, values, ELEMENTS, FERRY_INT32, root));
        for (int i = 0; i < ELEMENTS; i++)
            CHECK(values[i] == i + root);
    }
}

static void report_failure(ferry_comm *world, ferry_status status)
{
    int lost = -1;
    (void)ferry_comm_status(world, &lost);
    printf("%s has %s for %s, rank %d\n", ferry_host_name(world, ferry_rank(world)),
           ferry_status_name(status), lost >= 0 ? ferry_host_name(world, lost) : "nobody", lost);
}

/* The last rank says when all have come this far. The others may be overtaken by what follows. */
static ferry_status start(ferry_comm *world)
{
    const ferry_status status = ferry_barrier(world);
    if (ferry_rank(world) == ferry_size(world) - 1)
        printf("ready\n");
    return status;
}

/* The last rank dies, and leaves a child that holds the transport's connections open. */
static void die_after(ferry_comm *world, unsigned seconds)
{
    const ferry_status status = start(world);
    if (ferry_rank(world) == ferry_size(world) - 1) {
        sleep(seconds);
        if (fork() == 0) {
            close(STDOUT_FILENO);
            close(STDERR_FILENO);
            sleep(50);
        }
        kill(getpid(), SIGKILL);
    }
    report_failure(world, status == FERRY_OK ? ferry_barrier(world) : status);
}

static void die(ferry_comm *world)
{
    die_after(world, 0);
}

static void die_later(ferry_comm *world)
{
    die_after(world, 1);
}

/* Goes on until the world fails. */
static void work(ferry_comm *world)
{
    static float values[ELEMENTS];
    ferry_status status = start(world);
    while (status == FERRY_OK) {
        status = ferry_allreduce(world, values, values, ELEMENTS, FERRY_FLOAT32, FERRY_SUM);
        usleep(10000);
    }
    report_failure(world, status);
}

/* The last rank is stopped for 3 s, while the first sends it more than the sockets can hold. */
static void doze(ferry_comm *world)
{
    enum { MESSAGES = 256, BYTES = 1 << 16 };
    static char message[BYTES];
    const int last = ferry_size(world) - 1;
    allreduce(world);
    CHECK_OK(start(world));
    if (ferry_rank(world) == last) {
        if (fork() == 0) {
            sleep(3);
            _exit(kill(getppid(), SIGCONT));
        }
        (void)raise(SIGSTOP);
    }
    for (int i = 0; i < MESSAGES; i++) {
        if (ferry_rank(world) == 0)
            CHECK_OK(ferry_send(world, message, BYTES, FERRY_BYTE, last, 0));
        if (ferry_rank(world) == last)
            CHECK_OK(ferry_recv(world, message, BYTES, FERRY_BYTE, 0, 0, NULL));
    }
    allreduce(world);
    report_failure(world, ferry_barrier(world));
}

/* The ranks have no connection of UCX's until a second after they are ready. */
static void work_later(ferry_comm *world)
{
    printf("ready\n");
    sleep(1);
    work(world);
}

/* Says which ranks of the old world go on with this one, and where. */
static void report_next(ferry_status status, ferry_comm *next, const char *host)
{
    if (status != FERRY_OK) {
        printf("%s is refused with %s\n", host, ferry_status_name(status));
        return;
    }
    allreduce(next);
    char line[LINE_BYTES] = "";
    for (int rank = 0; rank < ferry_size(next); rank++)
        sprintf(strchr(line, '\0'), " %d@%s", ferry_old_rank(next, rank),
                ferry_host_name(next, rank));
    printf("%s goes on with%s\n", host, line);
    CHECK_OK(ferry_finalize(next));
}

static void go_on(ferry_comm *world)
{
    ferry_comm *next = NULL;
    for (ferry_status status = start(world); status == FERRY_OK; usleep(10000))
        status = ferry_barrier(world);
    const ferry_status status = ferry_shrink(world, &next);
    report_next(status, next, ferry_host_name(world, ferry_rank(world)));
}

/* Rank 0 dies, and the last rank joins again as a newcomer, at the host of the new rank 0. */
static void rejoin(ferry_comm *world)
{
    const ferry_options options = {.size = sizeof options, .address = "n2:7000", .secret = "s"};
    const int rank = ferry_rank(world), last = ferry_size(world) - 1;
    ferry_comm *next = NULL;
    (void)start(world);
    if (rank == 0)
        kill(getpid(), SIGKILL);
    CHECK_EQUAL(ferry_barrier(world), FERRY_ERR_PEER_LOST);
    if (rank == last) {
        CHECK_OK(ferry_finalize(world));
        const ferry_status status = ferry_init(&options, &next);
        report_next(status, next, "the newcomer");
        exit(0);
    }
    const ferry_status status = ferry_grow(world, &options, last, 60, &next);
    report_next(status, next, ferry_host_name(world, rank));
}

/* Rank 0 holds the meeting open for a newcomer, until it dies a second later. */
static void lose_the_leader(ferry_comm *world)
{
    const ferry_options options = {.size = sizeof options, .address = "n1:7000", .secret = "s"};
    const int rank = ferry_rank(world);
    ferry_comm *next = NULL;
    (void)start(world);
    alarm(rank == 0);
    const ferry_status status =
        rank == 0 ? ferry_grow(world, &options, RANKS_MAX, 60, &next) : ferry_shrink(world, &next);
    report_next(status, next, ferry_host_name(world, rank));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(ferry_comm *world);
    } scenes[] = {
        {"layout", layout},
        {"allreduce", allreduce},
        {"bcast", bcast},
        {"die", die},
        {"doze", doze},
        {"work", work},
        {"work_later", work_later},
        {"die_later", die_later},
        {"go_on", go_on},
        {"rejoin", rejoin},
        {"lose_the_leader", lose_the_leader},
    };
    void (*play)(ferry_comm *) = NULL;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (argc == 2 && strcmp(argv[1], scenes[i].name) == 0)
            play = scenes[i].play;
    CHECK(play);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);

    char host[LINE_BYTES] = "";
    gethostname(host, sizeof host - 1);
    const ferry_options options = {.size = sizeof options,
                                   .settings =
                                       strcmp(host, "n2") == 0 ? "switch = east" : "switch = west"};
    ferry_comm *world = NULL;
    CHECK_OK(ferry_init(&options, &world));
    CHECK(ferry_size(world) <= RANKS_MAX);
    play(world);
    CHECK_OK(ferry_finalize(world));
    return 0;
}
