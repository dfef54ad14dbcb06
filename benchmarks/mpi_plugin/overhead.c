/* Times Ferry over MPI against the same MPI called directly, on two ranks.
 *
 *     mpirun -n 2 mpi-overhead-KIND ping-pong|collectives [single]
 *
 * The contestants take turns in short batches, since a machine's speed drifts, and a ratio is the
 * median over the turns. The input is rewritten before every call, or the peer's cache would
 * flatter the result. In a ping-pong no world is open during MPI's turns, since Ferry's receives
 * would slow MPI's own matching. MPI starts at the thread level that Ferry would choose: MULTIPLE,
 * or SINGLE with `single`. */
#include <ferry/ferry.h>

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TURNS = 41, MOST_BYTES = 16 << 20 };

typedef enum { PING_PONG, ALLREDUCE, BCAST, ALLGATHER, GATHER, CALLS } call;
typedef enum { MPI_ITSELF, FERRY, MPI_NONBLOCKING, FERRY_BLOCKING, CONTESTANTS } contestant;

static const char *const call_names[CALLS] = {"ping-pong", "allreduce", "bcast", "allgather",
                                              "gather"};
static const char *const settings[CONTESTANTS] = {[FERRY] = "backend = mpi\nmpi.blocking = off",
                                                  [FERRY_BLOCKING] =
                                                      "backend = mpi\nmpi.blocking = on"};
static ferry_comm *worlds[CONTESTANTS];
static float *in, *out;
static int rank;
static double log_sums[CONTESTANTS]; /* of the ratios of all rows */
static int rows;

static void require(bool holds, const char *otherwise)
{
    if (holds)
        return;
    (void)fprintf(stderr, "mpi-overhead: %s\n", otherwise);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static void must(ferry_status status)
{
    if (status != FERRY_OK)
        require(false, ferry_last_error());
}

static ferry_comm *start(const char *with)
{
    ferry_comm *world = NULL;
    must(ferry_init(&(ferry_options){.size = sizeof(ferry_options), .settings = with}, &world));
    return world;
}

static void close_worlds(void)
{
    for (int who = 0; who < CONTESTANTS; who++) {
        if (worlds[who])
            must(ferry_finalize(worlds[who]));
        worlds[who] = NULL;
    }
}

static void fill(int count, int round)
{
    memset(in, 0x3c + round % 2, (size_t)count * sizeof *in);
}

static void ping_pong(ferry_comm *world, int count)
{
    for (int sender = 0; sender < 2; sender++)
        if (sender == rank && world)
            must(ferry_send(world, in, count, FERRY_FLOAT32, 1 - rank, 0));
        else if (sender == rank)
            MPI_Send(in, count, MPI_FLOAT, 1 - rank, 0, MPI_COMM_WORLD);
        else if (world)
            must(ferry_recv(world, out, count, FERRY_FLOAT32, sender, 0, NULL));
        else
            MPI_Recv(out, count, MPI_FLOAT, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void with_ferry(ferry_comm *world, call which, int count, int root)
{
    if (which == ALLREDUCE)
        must(ferry_allreduce(world, in, out, count, FERRY_FLOAT32, FERRY_SUM));
    else if (which == BCAST)
        must(ferry_bcast(world, rank == root ? in : out, count, FERRY_FLOAT32, root));
    else if (which == ALLGATHER)
        must(ferry_allgather(world, in, out, count, FERRY_FLOAT32));
    else
        must(ferry_gather(world, in, out, count, FERRY_FLOAT32, root));
}

static void with_mpi(call which, int count, int root)
{
    if (which == ALLREDUCE)
        MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else if (which == BCAST)
        MPI_Bcast(rank == root ? in : out, count, MPI_FLOAT, root, MPI_COMM_WORLD);
    else if (which == ALLGATHER)
        MPI_Allgather(in, count, MPI_FLOAT, out, count, MPI_FLOAT, MPI_COMM_WORLD);
    else
        MPI_Gather(in, count, MPI_FLOAT, out, count, MPI_FLOAT, root, MPI_COMM_WORLD);
}

static void with_nonblocking_mpi(call which, int count, int root)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (which == ALLREDUCE)
        MPI_Iallreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request);
    else if (which == BCAST)
        MPI_Ibcast(rank == root ? in : out, count, MPI_FLOAT, root, MPI_COMM_WORLD, &request);
    else if (which == ALLGATHER)
        MPI_Iallgather(in, count, MPI_FLOAT, out, count, MPI_FLOAT, MPI_COMM_WORLD, &request);
    else
        MPI_Igather(in, count, MPI_FLOAT, out, count, MPI_FLOAT, root, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void run(contestant who, call which, int count, int round)
{
    if (which == PING_PONG)
        ping_pong(worlds[who], count);
    else if (who == MPI_ITSELF)
        with_mpi(which, count, round % 2);
    else if (who == MPI_NONBLOCKING)
        with_nonblocking_mpi(which, count, round % 2);
    else
        with_ferry(worlds[who], which, count, round % 2);
}

/* The slower rank's microseconds a call. Long calls are timed one by one, without the filling. */
static double time_batch(contestant who, call which, int bytes)
{
    const int count = bytes / (int)sizeof *in;
    const int together = bytes <= 1024 ? 200 : 1;
    const int spans = bytes <= 1024 ? 1 : bytes <= 1 << 16 ? 20 : 2;
    const int warm_up = bytes > 1024 && bytes < 1 << 20 ? 10 : 2;
    double seconds = 0;
    if (which == PING_PONG && who == FERRY)
        worlds[who] = start(settings[who]);
    for (int span = 0; span < warm_up + spans; span++) {
        fill(count, span);
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        for (int i = 0; i < together; i++) {
            if (i > 0)
                fill(count, i);
            run(who, which, count, span + i);
        }
        if (span >= warm_up)
            seconds += MPI_Wtime() - start;
    }
    if (which == PING_PONG)
        close_worlds();
    if (which == PING_PONG || which == ALLREDUCE || which == ALLGATHER)
        require(out[count - 1] == (which == ALLREDUCE ? 2 * in[0] : in[0]), "a result is wrong");
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return 1e6 * seconds / (spans * together * (which == PING_PONG ? 2 : 1));
}

static int by_value(const void *left, const void *right)
{
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, by_value);
    return values[count / 2];
}

static void compare(call which, int bytes)
{
    const int contestants = which == PING_PONG ? FERRY + 1 : CONTESTANTS;
    const int turns = bytes < MOST_BYTES ? TURNS : TURNS / 6 + 1;
    double direct[TURNS];
    double ratios[CONTESTANTS][TURNS];
    for (int turn = 0; turn < turns; turn++) {
        double times[CONTESTANTS] = {0};
        for (int i = 0; i < contestants; i++) {
            const contestant who = (contestant)((i + turn) % contestants);
            times[who] = time_batch(who, which, bytes);
        }
        direct[turn] = times[MPI_ITSELF];
        for (int who = FERRY; who < contestants; who++)
            ratios[who][turn] = times[who] / times[MPI_ITSELF];
    }
    if (rank != 0)
        return;
    const double base = median(direct, turns);
    printf("%-10s %9d %9.2f", call_names[which], bytes, base);
    for (int who = FERRY; who < contestants; who++) {
        const double ratio = median(ratios[who], turns);
        printf("   %5.2f %+9.2f", ratio, (ratio - 1) * base);
        log_sums[who] += log(ratio);
    }
    rows++;
    printf("\n");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    const bool collectives = argc > 1 && strcmp(argv[1], "collectives") == 0;
    const bool single = argc == 3 && strcmp(argv[2], "single") == 0;
    if (argc != 2 + single || (!collectives && strcmp(argv[1], "ping-pong") != 0)) {
        fprintf(stderr, "usage: mpirun -n 2 %s ping-pong|collectives [single]\n", argv[0]);
        return 2;
    }
    int level = 0;
    MPI_Init_thread(NULL, NULL, single ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    require(size == 2, "it needs two ranks");
    for (int who = 0; collectives && who < CONTESTANTS; who++)
        worlds[who] = settings[who] ? start(settings[who]) : NULL;
    in = calloc(1, MOST_BYTES);
    out = calloc(2, MOST_BYTES);
    require(in && out, "out of memory");

    if (rank == 0)
        printf("Each pair is a time over MPI's own, and the microseconds that this adds.\n"
               "call           bytes  MPI's us   Ferry%s\n",
               collectives ? "             MPI non-blocking  mpi.blocking" : "");
    static const int few[] = {8, 1 << 10, 1 << 16, 1 << 20, MOST_BYTES, 0};
    static const int many[] = {8,       64,      1 << 10, 1 << 11, 1 << 12,    1 << 13, 1 << 14,
                               1 << 15, 1 << 16, 1 << 17, 1 << 20, MOST_BYTES, 0};
    for (int which = collectives; which < (collectives ? CALLS : 1); which++)
        for (const int *bytes = collectives ? few : many; *bytes; bytes++)
            compare((call)which, *bytes);
    if (rank == 0 && collectives)
        printf("geometric mean %22.2f %17.2f %17.2f\n", exp(log_sums[FERRY] / rows),
               exp(log_sums[MPI_NONBLOCKING] / rows), exp(log_sums[FERRY_BLOCKING] / rows));

    free(in);
    free(out);
    close_worlds();
    MPI_Finalize();
    return 0;
}
