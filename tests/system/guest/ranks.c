/* Forks ranks, and gives them an exchange that needs no launcher. */
#include "ranks.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANKS_MAX = 8, EXCHANGE_BYTES = 1 << 20, PATIENCE_SECONDS = 60 };

static struct {
    pthread_barrier_t barrier;
    char data[EXCHANGE_BYTES];
} * shared;
static int own_rank, rank_count;

void rank_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: rank %d: %s is false; the last error was \"%s\"\n", file, line,
            own_rank, condition, ferry_last_error());
    _exit(1);
}

/* Returns false at the first rank that ends wrongly, since the others may wait for it. */
static bool reap(int signal, pid_t *pids, int ranks)
{
    for (int left = ranks; left > 0; left--) {
        int status = 0;
        const pid_t ended = wait(&status);
        for (int rank = 0; rank < ranks; rank++)
            pids[rank] = pids[rank] == ended ? 0 : pids[rank];
        if (ended < 0 || status != signal) {
            fprintf(stderr, "a rank ended with wait status 0x%x\n", (unsigned)status);
            return false;
        }
    }
    return true;
}

bool ranks_end_by(int signal, int ranks, void (*body)(int rank))
{
    assert_in_range(ranks, 1, RANKS_MAX);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(shared != MAP_FAILED);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    assert_int_equal(pthread_barrier_init(&shared->barrier, &attributes, (unsigned)ranks), 0);
    rank_count = ranks;

    pid_t pids[RANKS_MAX] = {0};
    fflush(NULL);
    for (own_rank = 0; own_rank < ranks; own_rank++) {
        pids[own_rank] = fork();
        assert_true(pids[own_rank] >= 0);
        if (pids[own_rank] == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            alarm(PATIENCE_SECONDS);
            body(own_rank);
            exit(0);
        }
    }
    const bool passed = reap(signal, pids, ranks);
    for (int rank = 0; rank < ranks; rank++)
        if (pids[rank] > 0 && kill(pids[rank], SIGKILL) == 0)
            waitpid(pids[rank], NULL, 0);
    munmap(shared, sizeof *shared);
    return passed;
}

void ranks_test(void **job)
{
    const ranks_job *what = *job;
    assert_true(ranks_end_by(0, what->ranks, what->body));
}

void ranks_meet(void)
{
    pthread_barrier_wait(&shared->barrier);
}

static int exchange(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    CHECK(bytes * (size_t)rank_count <= EXCHANGE_BYTES);
    memcpy(shared->data + ((size_t)own_rank * bytes), mine, bytes);
    ranks_meet();
    memcpy(all, shared->data, bytes * (size_t)rank_count);
    ranks_meet();
    return 0;
}

ferry_options ranks_options(const char *settings)
{
    return (ferry_options){.size = sizeof(ferry_options),
                           .settings = settings,
                           .rank = own_rank,
                           .ranks = rank_count,
                           .exchange = exchange};
}

ferry_comm *ranks_join(const char *settings)
{
    const ferry_options options = ranks_options(settings);
    ferry_comm *world = NULL;
    CHECK_OK(ferry_init(&options, &world));
    CHECK(ferry_rank(world) == own_rank && ferry_size(world) == rank_count);
    return world;
}

void exercise(ferry_comm *comm)
{
    enum { LONG_COUNT = 50000 };
    const int rank = ferry_rank(comm), size = ferry_size(comm), previous = (rank + size - 1) % size;
    double *sent = malloc(sizeof *sent * 2 * LONG_COUNT), *received = sent + LONG_COUNT;
    CHECK(sent != NULL);
    for (size_t count = 1; count <= LONG_COUNT; count *= LONG_COUNT) {
        for (size_t i = 0; i < count; i++)
            sent[i] = rank + 1;
        ferry_request *send;
        CHECK_OK(ferry_isend(comm, sent, count, FERRY_FLOAT64, (rank + 1) % size, 0, &send));
        CHECK_OK(ferry_recv(comm, received, count, FERRY_FLOAT64, previous, 0, NULL));
        CHECK_OK(ferry_wait(&send, NULL));
        CHECK(received[count - 1] == previous + 1);
        CHECK_OK(ferry_allreduce(comm, sent, received, count, FERRY_FLOAT64, FERRY_SUM));
        CHECK(2 * received[count - 1] == size * (size + 1));
    }
    free(sent);
}

bool error_says(const char *text)
{
    return strstr(ferry_last_error(), text) != NULL;
}
