/* How cost grows with the job.
 *
 *     ferry run -n N scaling ranks     time and memory a rank
 *     ferry run -n 2 scaling matching  time a message, with more and more receives outstanding */
#include "race/layer.h"

#include <string.h>
#include <time.h>

enum { LONG_FLOATS = 1 << 18, RECEIVES_MAX = 100000, WARMING_CALLS = 8 };

static double microseconds(clockid_t clock)
{
    struct timespec now;
    (void)clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double mean(ferry_comm *world, double mine)
{
    must(ferry_allreduce(world, &mine, &mine, 1, FERRY_FLOAT64, FERRY_AVG));
    return mine;
}

/* A shared page counts for each of its users in equal parts. */
static double resident_kib(void)
{
    FILE *const file = fopen("/proc/self/smaps_rollup", "re");
    double kib = 0;
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, "Pss:", 4) == 0)
            kib = strtod(line + 4, NULL);
    if (file)
        (void)fclose(file);
    return kib;
}

/* Processor time, since the ranks may far outnumber the cores. */
static double time_allreduce(ferry_comm *world, float *data, size_t count, int calls)
{
    for (int i = 0; i < WARMING_CALLS; i++)
        must(ferry_allreduce(world, data, data, count, FERRY_FLOAT32, FERRY_SUM));
    const double start = microseconds(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < calls; i++)
        must(ferry_allreduce(world, data, data, count, FERRY_FLOAT32, FERRY_SUM));
    return mean(world, (microseconds(CLOCK_PROCESS_CPUTIME_ID) - start) / calls);
}

static void scale_ranks(ferry_comm *world, double init_microseconds)
{
    static float data[LONG_FLOATS];
    const double init = mean(world, init_microseconds);
    const double brief = time_allreduce(world, data, 2, 200);
    const double lengthy = time_allreduce(world, data, LONG_FLOATS, 4);
    const double kib = mean(world, resident_kib() - (double)sizeof data / 1024);
    if (ferry_rank(world) == 0)
        printf(
            "%d ranks, each: init %.0f us; allreduce of 8 B %.2f us, of 1 MiB %.0f us; %.0f KiB\n",
            ferry_size(world), init, brief, lengthy, kib);
}

/* The messages come in the opposite order, which is the worst for a list. */
static double time_matching(ferry_comm *world, int receives)
{
    static ferry_request *requests[RECEIVES_MAX];
    const int rank = ferry_rank(world);
    for (int tag = 0; rank == 0 && tag < receives; tag++)
        must(ferry_irecv(world, NULL, 0, FERRY_BYTE, 1, tag, &requests[tag]));
    must(ferry_barrier(world));
    const double start = microseconds(CLOCK_MONOTONIC);
    for (int tag = receives - 1; rank == 1 && tag >= 0; tag--)
        must(ferry_send(world, NULL, 0, FERRY_BYTE, 0, tag));
    must(ferry_waitall((size_t)receives, requests, NULL));
    return (microseconds(CLOCK_MONOTONIC) - start) / receives;
}

static void scale_matching(ferry_comm *world)
{
    for (int receives = 100; receives <= RECEIVES_MAX; receives *= 10) {
        const int rounds = 5 * RECEIVES_MAX / receives;
        double sum = 0;
        for (int round = 0; round < rounds; round++)
            sum += time_matching(world, receives);
        if (ferry_rank(world) == 0)
            printf("%d receives: %.3f us a message\n", receives, sum / rounds);
    }
}

int main(int argc, char **argv)
{
    ferry_comm *world = NULL;
    const double start = microseconds(CLOCK_PROCESS_CPUTIME_ID);
    must(ferry_init(NULL, &world));
    const double init = microseconds(CLOCK_PROCESS_CPUTIME_ID) - start;
    const bool matching = argc == 2 && strcmp(argv[1], "matching") == 0 && ferry_size(world) > 1;
    const bool ranks = argc == 2 && strcmp(argv[1], "ranks") == 0;
    if (matching)
        scale_matching(world);
    else if (ranks)
        scale_ranks(world, init);
    else
        (void)fputs("usage: ferry run -n N scaling ranks|matching\n", stderr);
    must(ferry_finalize(world));
    return matching || ranks ? 0 : 2;
}
