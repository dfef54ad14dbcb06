/* The service share_descriptor(), by which inmem shares its memory. */
#include "harness.h"

#include <ferry/plugin.h>

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define SETTINGS "backend = " OPENER ",inmem"

enum { MANY_RANKS = 70 }; /* more than are served at once */

static void (*trial)(ferry_view *view);
static atomic_int trials_run;

FERRY_API ferry_status while_opening(ferry_view *view);
ferry_status while_opening(ferry_view *view)
{
    trial(view);
    trials_run++;
    return FERRY_OK;
}

/* Returns a file that holds the rank. */
static int file_of(int rank)
{
    const int file = memfd_create("test", MFD_CLOEXEC);
    CHECK(write(file, &rank, sizeof rank) == sizeof rank);
    return file;
}

static void share_from_both_ends(ferry_view *view)
{
    for (int root = 0; root < view->size; root += view->size - 1) {
        int file = view->rank == root ? file_of(root) : -1, owner = -1;
        CHECK_OK(view->instance->core->share_descriptor(view, root, &file));
        CHECK(pread(file, &owner, sizeof owner, 0) == sizeof owner && owner == root);
        CHECK(fcntl(file, F_GETFD) == FD_CLOEXEC && close(file) == 0);
    }
}

static int do_nothing(ferry_comm *world, void *unused)
{
    (void)world, (void)unused;
    return 0;
}

static void every_rank_gets_the_roots_file(void)
{
    const int descriptors = count_descriptors();
    const ferry_options options = {.size = sizeof options, .settings = SETTINGS};
    trial = share_from_both_ends;
    CHECK_OK(ferry_run_threads(MANY_RANKS, &options, do_nothing, NULL));
    CHECK_EQUAL(trials_run, MANY_RANKS);
    CHECK_EQUAL(count_descriptors(), descriptors);
}

/* Each rank in turn has no room for its socket, and then none for the descriptor. */
static void run_short(ferry_view *view)
{
    const ferry_services *const core = view->instance->core;
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    const int own = file_of(view->rank), descriptors = count_descriptors();
    for (int victim = 0; victim < view->size; victim++) {
        for (int room = 0; room <= (victim > 0); room++) {
            const int lowest_free = dup(own);
            CHECK(close(lowest_free) == 0);
            const struct rlimit low = {(rlim_t)(lowest_free + room), usual.rlim_max};
            CHECK(view->rank != victim || setrlimit(RLIMIT_NOFILE, &low) == 0);
            int file = own;
            CHECK_ERROR(core->share_descriptor(view, 0, &file), FERRY_ERR_RESOURCE,
                        room ? "cannot take a descriptor" : "cannot open a local socket");
            CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0);
            CHECK(file == (view->rank == 0 ? own : -1) && count_descriptors() == descriptors);
        }
    }
    int file = own;
    CHECK_ERROR(core->share_descriptor(view, view->size, &file), FERRY_ERR_PLUGIN, "got root 3");
    CHECK(close(own) == 0);
    share_from_both_ends(view);
}

static void all_ranks_get_an_error_and_can_go_on(int rank)
{
    (void)rank;
    trial = run_short;
    trials_run = 0;
    CHECK_OK(ferry_finalize(job_join(SETTINGS)));
    CHECK_EQUAL(trials_run, 1);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(all_ranks_get_an_error_and_can_go_on, .ranks = 3),
        TEST(every_rank_gets_the_roots_file),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
