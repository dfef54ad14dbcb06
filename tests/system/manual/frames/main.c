/* The program around a block of the manual that is marked in=main. The block may use `world`,
 * `rank` and `size`, and assert() what it expects. Any call of Ferry's that fails makes the program
 * fail. */
#include <ferry/ferry.h>

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void run_block(ferry_comm *world, int rank, int size)
{
#include "block.inc"
}

int main(void)
{
    ferry_comm *world = NULL;
    if (ferry_init(NULL, &world) == FERRY_OK) {
        const char *const before = strdup(ferry_last_error());
        run_block(world, ferry_rank(world), ferry_size(world));
        if (strcmp(before, ferry_last_error()) == 0 && ferry_finalize(world) == FERRY_OK)
            return 0;
    }
    fprintf(stderr, "%s\n", ferry_last_error());
    return 1;
}
