/* A world gets the plugins, ranks and settings that were asked for, or an error on every
 * rank. PLUGINS is the folder of the test's own plugins. */
#include "harness.h"

#include <stdlib.h>

#define FINDS_PLUGINS "plugin_path = " PLUGINS "\n"

enum { MARK = 4711 };

static void check_refused(const char *settings, ferry_status wanted, const char *cause)
{
    const ferry_options options = job_options(settings);
    ferry_comm *world = (ferry_comm *)&world;
    CHECK(ferry_init(&options, &world) == wanted);
    CHECK(error_says(cause) && world == NULL);
}

static void check_served_by(const char *settings, const char *backend)
{
    ferry_comm *world = job_join(settings);
    CHECK(strcmp(ferry_backend(world), ferry_size(world) > 1 ? backend : "self") == 0);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

static void a_named_plugin_must_load(int rank)
{
    (void)rank;
    check_refused("backend = absent,socket", FERRY_ERR_PLUGIN, "absent");
    check_refused("backend = socket,absent", FERRY_ERR_PLUGIN, "absent");
    check_refused(FINDS_PLUGINS "backend = prose,socket", FERRY_ERR_PLUGIN, "libferry-prose.so");
    check_served_by("backend = socket", "socket");
}

static void a_named_plugin_must_load_on_every_rank(int rank)
{
    check_refused(rank == 1 ? "backend = marker,socket" : FINDS_PLUGINS "backend = marker,socket",
                  FERRY_ERR_PLUGIN, "marker");
}

static void a_default_that_one_rank_lacks_is_skipped_by_all(int rank)
{
    check_served_by(rank == 1 ? "default_transports = faulty,socket"
                              : FINDS_PLUGINS "default_transports = faulty,socket",
                    "socket");
}

static void a_failed_open_is_not_passed_over(int rank)
{
    (void)rank;
    check_refused(FINDS_PLUGINS "backend = faulty,socket", FERRY_ERR_TRANSPORT, "unplugged");
}

static void some_transport_must_accept(int rank)
{
    check_refused(rank ? "backend = inmem\nhost = one" : "backend = inmem\nhost = other",
                  FERRY_ERR_PLUGIN, "inmem");
}

static void each_communicator_gets_the_first_that_accepts(int rank)
{
    ferry_comm *world = job_join(rank % 2 ? "backend = inmem,socket\nhost = odd\nswitch = top"
                                          : "backend = inmem,socket\nhost = even\nswitch = top");
    ferry_comm *part;
    CHECK(ferry_host_count(world) == 2 && strcmp(ferry_backend(world), "socket") == 0);
    CHECK(strcmp(ferry_host_name(world, 1), "odd") == 0);
    CHECK(strcmp(ferry_switch_name(world, 2), "top") == 0);
    CHECK_OK(ferry_comm_split_host(world, &part));
    CHECK(strcmp(ferry_backend(part), rank % 2 ? "self" : "inmem") == 0);
    CHECK(*ferry_last_error() == '\0'); /* a plugin that declines is no failure */
    exercise(part);
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

static int32_t count_ranks(ferry_comm *comm)
{
    int32_t value = 1;
    CHECK_OK(ferry_allreduce(comm, &value, &value, 1, FERRY_INT32, FERRY_SUM));
    return value;
}

static void an_offload_plugin_goes_first(int rank)
{
    ferry_comm *world = job_join(FINDS_PLUGINS "backend = marker,socket"), *pair, *copy;
    ferry_choice choice;
    CHECK(strcmp(ferry_backend(world), "socket") == 0);
    CHECK(count_ranks(world) == MARK);
    exercise(world); /* which it declines */
    CHECK_OK(ferry_explain(world, FERRY_ALLREDUCE, 1, FERRY_INT32, FERRY_SUM, &choice));
    CHECK(strcmp(choice.plugin, "marker") == 0);
    CHECK_OK(ferry_explain(world, FERRY_BCAST, 1, FERRY_INT32, 0, &choice));
    CHECK(strcmp(choice.plugin, "core") == 0);
    CHECK_OK(ferry_comm_dup(world, &copy));
    CHECK(count_ranks(copy) == MARK);
    CHECK_OK(ferry_comm_split(world, rank / 2, 0, &pair));
    CHECK(count_ranks(pair) == 2);
    CHECK_OK(ferry_finalize(world));
}

static void an_offload_plugin_listed_last_is_an_error(int rank)
{
    (void)rank;
    check_refused(FINDS_PLUGINS "backend = socket,marker", FERRY_ERR_PLUGIN, "marker");
}

static void settings_must_agree(int rank)
{
    check_refused(rank == 2 ? "reproducible = on" : "", FERRY_ERR_MISMATCH, "reproducible");
    check_refused(rank == 0 ? "check = on" : "", FERRY_ERR_MISMATCH, "check");
    check_refused(rank ? "algorithm.allreduce = ring" : "", FERRY_ERR_MISMATCH, "allreduce");
    check_refused(rank ? "backend = socket" : "backend = inmem", FERRY_ERR_MISMATCH, "backend");
    check_served_by(rank ? "backend = socket\ncheck = yes"
                         : "backend = socket\ncheck = on\nspin = 1us",
                    "socket");
}

static void one_ranks_bad_setting_reaches_all(int rank)
{
    check_refused(rank == 1 ? "timeout = soon" : "", FERRY_ERR_CONFIG, "soon");
}

/* Each launcher announces two ranks, and gives no way to reach the other. */
static void announced_ranks_never_run_alone(int rank)
{
    (void)rank;
    static const char *const launchers[][2] = {{"FERRY_RANK", "FERRY_SIZE"},
                                               {"RANK", "WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}};
    const ferry_options options = {.size = sizeof options, .settings = "backend = socket"};
    ferry_comm *world;
    for (size_t i = 0; i < LENGTH(launchers); i++) {
        CHECK(clearenv() == 0 && setenv(launchers[i][0], "0", 1) == 0 &&
              setenv(launchers[i][1], "2", 1) == 0);
        CHECK(ferry_init(&options, &world) == FERRY_ERR_CONFIG && error_says(launchers[i][1]));
    }
    CHECK(clearenv() == 0);
    CHECK_OK(ferry_init(&options, &world));
    CHECK(ferry_size(world) == 1);
    CHECK_OK(ferry_finalize(world));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(a_named_plugin_must_load, .ranks = 1),
        TEST_PROGRAM(a_named_plugin_must_load, .ranks = 3),
        TEST_PROGRAM(a_named_plugin_must_load_on_every_rank, .ranks = 3),
        TEST_PROGRAM(a_default_that_one_rank_lacks_is_skipped_by_all, .ranks = 3),
        TEST_PROGRAM(a_failed_open_is_not_passed_over, .ranks = 3),
        TEST_PROGRAM(some_transport_must_accept, .ranks = 3),
        TEST_PROGRAM(each_communicator_gets_the_first_that_accepts, .ranks = 3),
        TEST_PROGRAM(an_offload_plugin_goes_first, .ranks = 4),
        TEST_PROGRAM(an_offload_plugin_listed_last_is_an_error, .ranks = 2),
        TEST_PROGRAM(settings_must_agree, .ranks = 3),
        TEST_PROGRAM(one_ranks_bad_setting_reaches_all, .ranks = 3),
        TEST_PROGRAM(announced_ranks_never_run_alone, .ranks = 1),
    };
    unsetenv("FERRY_BACKEND");
    return test_main(tests, LENGTH(tests), argc, argv);
}
