/* Starts and ends a world again and again, and checks that nothing is left of any.
 *
 *     cycles COUNT [THREADS]    without THREADS, the ranks are the launcher's */
#include "fault_injection.h"

#include <ferry/ferry.h>

#include <stdio.h>
#include <stdlib.h>

/* It leaves a communicator and a receive for ferry_finalize() to free. */
static int use(ferry_comm *world, void *unused)
{
    int32_t ranks = 1;
    ferry_comm *copy;
    ferry_request *never;
    (void)unused;
    return ferry_comm_dup(world, &copy) ||
           ferry_irecv(copy, NULL, 0, FERRY_BYTE, FERRY_ANY_SOURCE, 0, &never) ||
           ferry_allreduce(copy, &ranks, &ranks, 1, FERRY_INT32, FERRY_SUM) ||
           ranks != ferry_size(world);
}

static bool cycle(int threads)
{
    ferry_comm *world;
    if (threads > 0 ? ferry_run_threads(threads, NULL, use, NULL) == FERRY_OK
                    : !ferry_init(NULL, &world) && !use(world, NULL) && !ferry_finalize(world))
        return true;
    fprintf(stderr, "%s\n", ferry_last_error());
    return false;
}

int main(int argc, char **argv)
{
    const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    const int threads = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || !cycle(threads)) /* the first loads the plugins */
        return 1;
    const resources before = resources_held();
    for (long i = 0; i < count; i++)
        if (!cycle(threads))
            return 1;
    return !resources_are_still(before);
}
