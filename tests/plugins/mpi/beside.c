/* A program that is linked to Ferry's own MPI library, here a stand-in, runs over a real MPI. */
#include "worlds.h"

int MPI_Init(void);

/* The second world finds both libraries loaded. */
static void beside_ferrys_mpi(void)
{
    for (int round = 0; round < 2; round++) {
        CHECK_EQUAL(MPI_Init(), 4711);
        const int own_world = 0x44000000;
        ferry_comm *world = NULL;
        CHECK_ERROR(
            ferry_init(&(ferry_options){sizeof(ferry_options), .adopt = &own_world}, &world),
            FERRY_ERR_ARGUMENT, "of Ferry's own MPI library");

        world = start(on_own_host(round == 0 ? "" : "mpi.blocking = on"));
        exercise(world);
        const int rank = ferry_rank(world);
        ferry_window *window = NULL;
        CHECK_OK(ferry_window_create(world, sizeof rank, &window));
        CHECK_OK(ferry_put(window, &rank, sizeof rank, 1 - rank, 0));
        CHECK_OK(ferry_fence(window));
        CHECK_EQUAL(*(const int *)ferry_window_base(window), 1 - rank);
        CHECK_OK(ferry_window_free(window));
        CHECK_OK(ferry_finalize(world));
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(beside_ferrys_mpi)};
    return test_main(tests, LENGTH(tests), argc, argv);
}
