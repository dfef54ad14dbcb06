/* A rank whose job loses its rank 0 once for each argument, which says how: "exits" or "stops". */
#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void print_members(const ferry_comm *world)
{
    printf("generation %d:", ferry_generation(world));
    for (int rank = 0; rank < ferry_size(world); rank++)
        printf(" %d", ferry_old_rank(world, rank));
    printf("\n");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    ferry_comm *world = NULL;
    CHECK_OK(ferry_init(NULL, &world));
    print_members(world);
    const int size = ferry_size(world);
    for (int generation; (generation = ferry_generation(world)) < argc - 1;) {
        ferry_comm *next = NULL;
        const bool stops = strcmp(argv[1 + generation], "stops") == 0;
        (void)ferry_barrier(world);
        if (ferry_rank(world) == 0 && stops)
            raise(SIGSTOP);
        if (ferry_rank(world) == 0)
            exit(9);
        if (stops) {
            CHECK_OK(ferry_comm_set_timeout(world, 0.3));
            CHECK_EQUAL(ferry_recv(world, NULL, 0, FERRY_BYTE, 0, 0, NULL), FERRY_ERR_TIMEOUT);
        }
        CHECK_OK(ferry_grow(world, NULL, size, 1000, &next));
        CHECK_OK(ferry_finalize(world));
        world = next;
        print_members(world);
    }
    exercise(world);
    CHECK_OK(ferry_finalize(world));
    return 0;
}
