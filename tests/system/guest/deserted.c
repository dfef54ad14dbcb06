/* Rank 1's main thread calls pthread_exit(), where threads that are not the program's keep its
 * process alive. The ranks come from a launcher, and the argument says what else rank 1 has:
 *
 *   lost    nothing
 *   heir    a line of threads, each of which starts the next and exits; the last takes up the world
 *   orphan  the same, but the last just exits
 *   exit    a handler that finalizes when the process ends; for a job with no such threads
 *   blind   the same, and no descriptor to read /proc with */
#include <ferry/ferry.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static ferry_comm *world;
static const char *scenario;
static double deserted_at;

static bool is(const char *name)
{
    return strcmp(scenario, name) == 0;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void expect(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "expected %s; the last error: %s\n", what, ferry_last_error());
    _Exit(1);
}

static void finish(void)
{
    static float data[1 << 18]; /* long enough for the kernel to copy */
    expect(ferry_bcast(world, data, sizeof data / sizeof *data, FERRY_FLOAT32, 1) == FERRY_OK,
           "a world that works");
    expect(ferry_barrier(world) == FERRY_OK, "a world that works");
    expect(ferry_finalize(world) == FERRY_OK, "the world to end");
}

static void *pass_on(void *unused)
{
    pthread_t next;
    if (seconds() < deserted_at + 0.45) {
        expect(pthread_create(&next, NULL, pass_on, NULL) == 0, "a thread");
        pthread_detach(next);
    } else if (is("heir")) {
        prctl(PR_MCE_KILL, PR_MCE_KILL_SET, PR_MCE_KILL_LATE, 0, 0); /* as Ferry marks helpers */
        usleep(450000);
        finish();
        exit(0);
    }
    return unused;
}

static void *just_exit(void *unused)
{
    pthread_exit(unused);
}

static void use_up_descriptors(void)
{
    pthread_t first; /* the first pthread_exit() loads a library */
    expect(pthread_create(&first, NULL, just_exit, NULL) == 0 && pthread_join(first, NULL) == 0,
           "a thread");
    expect(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0, "a limit");
    while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0)
        continue;
}

int main(int argc, char **argv)
{
    expect(argc == 3, "a scenario and a thread level");
    scenario = argv[1];
    const ferry_options options = {.size = sizeof options,
                                   .thread_level = strcmp(argv[2], "multiple") == 0
                                                       ? FERRY_THREAD_MULTIPLE
                                                       : FERRY_THREAD_DEFAULT};
    expect(ferry_init(&options, &world) == FERRY_OK, "a world");
    expect(ferry_barrier(world) == FERRY_OK, "a barrier");
    deserted_at = seconds();
    if (ferry_rank(world) == 1) {
        if (is("blind"))
            use_up_descriptors();
        if (is("exit") || is("blind"))
            atexit(finish);
        else if (!is("lost"))
            pass_on(NULL);
        pthread_exit(NULL);
    }
    if (!is("lost") && !is("orphan")) {
        finish();
        return 0;
    }
    int lost = -1;
    expect(ferry_barrier(world) == FERRY_ERR_PEER_LOST, "a lost rank");
    expect(ferry_comm_status(world, &lost) == FERRY_ERR_PEER_LOST && lost == 1, "it to be rank 1");
    expect(strstr(ferry_last_error(), "the program has no other") != NULL, "the cause");
    printf("rank 1 was lost after %.2f s\nrank 0 exits\n", seconds() - deserted_at);
    fflush(stdout);
    _Exit(3); /* so that the launcher ends the other */
}
