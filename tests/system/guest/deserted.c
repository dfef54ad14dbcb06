/* Rank 1's main thread calls pthread_exit(), and the world goes on. The ranks come from a launcher,
 * and the argument says who takes the world up: `heir`, another thread, or `exit`, a handler that
 * runs when the process ends. */
#include "harness.h"

#include <pthread.h>
#include <stdlib.h>

static ferry_comm *world;
static pthread_t main_thread;

static void finish(void)
{
    static float data[1 << 18]; /* long enough for the kernel to copy */
    CHECK_OK(ferry_bcast(world, data, LENGTH(data), FERRY_FLOAT32, 1));
    CHECK_OK(ferry_barrier(world));
    CHECK_OK(ferry_finalize(world));
}

static void *inherit(void *unused)
{
    CHECK(pthread_join(main_thread, NULL) == 0);
    finish();
    exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    CHECK_OK(ferry_init(NULL, &world));
    CHECK_OK(ferry_barrier(world));
    if (ferry_rank(world) == 0) {
        finish();
        return 0;
    }
    pthread_t heir;
    main_thread = pthread_self();
    if (strcmp(argv[1], "exit") == 0)
        atexit(finish);
    else
        CHECK(pthread_create(&heir, NULL, inherit, NULL) == 0);
    pthread_exit(NULL);
}
