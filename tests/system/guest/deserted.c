/* Rank 1's main thread calls pthread_exit(), and the world goes on. The ranks come from a launcher,
 * and the argument says who takes the world up: `heir`, another thread, or `exit`, a handler that
 * runs when the process ends. */
#include <ferry/ferry.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ferry_comm *world;
static pthread_t main_thread;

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

static void *inherit(void *unused)
{
    expect(pthread_join(main_thread, NULL) == 0, "the main thread to exit");
    finish();
    exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    expect(argc == 2, "a scenario");
    expect(ferry_init(NULL, &world) == FERRY_OK, "a world");
    expect(ferry_barrier(world) == FERRY_OK, "a barrier");
    if (ferry_rank(world) == 0) {
        finish();
        return 0;
    }
    pthread_t heir;
    main_thread = pthread_self();
    if (strcmp(argv[1], "exit") == 0)
        atexit(finish);
    else
        expect(pthread_create(&heir, NULL, inherit, NULL) == 0, "a thread");
    pthread_exit(NULL);
}
