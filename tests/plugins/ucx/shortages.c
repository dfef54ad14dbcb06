/* A rank over ucx runs out of descriptors or memory. */
#include "job.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static bool is_first_to_speak, has_one_left;
static int duplicates[128], duplicate_count;

static void connect_without_descriptors(ferry_comm *world)
{
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    const struct rlimit none = {.rlim_cur = 128, .rlim_max = limit.rlim_max};
    if (ferry_rank(world) == 1)
        REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
    while (ferry_rank(world) == 1 && (duplicates[duplicate_count] = dup(STDIN_FILENO)) >= 0)
        duplicate_count++;
    if (ferry_rank(world) == 1 && has_one_left) /* UCX's next accept fails, with no caller */
        close(duplicates[--duplicate_count]);
    job_signal(0);
    job_await(0, 2);
    if (is_first_to_speak != (ferry_rank(world) == 1))
        pause_for(0.05);
    REQUIRE(ferry_barrier(world) == FERRY_ERR_RESOURCE);
    REQUIRE(strstr(ferry_last_error(), "descriptors on rank 1") &&
            setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static void connect_in_a_new_world(void)
{
    ferry_comm *world = NULL;
    MUST(job_init(&world));
    MUST(ferry_barrier(world));
    MUST(ferry_finalize(world));
}

static int descriptors_at_start;

static void count_descriptors(void)
{
    descriptors_at_start = job_open_descriptors();
}

static void recover(void)
{
    while (duplicate_count > 0)
        close(duplicates[--duplicate_count]);
    REQUIRE(job_open_descriptors() == descriptors_at_start);
    connect_in_a_new_world();
    REQUIRE(job_open_descriptors() == descriptors_at_start);
}

static void a_rank_that_can_make_no_connection_says_why_and_recovers(void **state)
{
    (void)state;
    for (int way = 0; way < 3; way++) {
        is_first_to_speak = way == 0;
        has_one_left = way == 2;
        job_run(&(job){.ranks = 2,
                       .settings = "ucx.transports = tcp,self\nucx.devices = lo",
                       .before_init = count_descriptors,
                       .body = connect_without_descriptors,
                       .after_finalize = recover});
    }
}

/* Enough are left to connect, but not to start UCX again. */
static void start_another_without_descriptors(ferry_comm *world)
{
    job_meet(world);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128}) == 0);
    while ((duplicates[duplicate_count] = dup(STDIN_FILENO)) >= 0)
        duplicate_count++;
    for (int i = 0; i < 8; i++)
        close(duplicates[--duplicate_count]);
    ferry_comm *another = NULL;
    REQUIRE(job_init(&another) == FERRY_ERR_RESOURCE && strstr(ferry_last_error(), "ulimit -n"));
    job_meet(world);
}

static void a_world_outlives_another_that_cannot_start(void **state)
{
    (void)state;
    job_run(&(job){.ranks = 2, .body = start_another_without_descriptors});
}

static size_t spare_bytes;

static void limit_memory(void)
{
    const struct rlimit limit = {.rlim_cur = (rlim_t)4 << 30, .rlim_max = RLIM_INFINITY};
    REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void *reserve(size_t bytes)
{
    return mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void use_up_memory(void)
{
    void *spare = job_rank() == 1 ? reserve(spare_bytes) : NULL;
    for (size_t bytes = 1 << 30; spare && bytes >= 4096; bytes /= 2)
        while (reserve(bytes) != MAP_FAILED)
            continue;
    REQUIRE(!spare || munmap(spare, spare_bytes) == 0);
}

/* UCX must find room for a message that no receive matches. */
static void receive_without_memory(ferry_comm *world)
{
    static const char message[100 << 10];
    ferry_request *request = NULL;
    job_meet(world);
    use_up_memory();
    pause_for(0.02); /* longer than between two checks */
    job_signal(0);
    job_await(0, 2);
    if (ferry_rank(world) == 0)
        (void)ferry_isend(world, message, sizeof message, FERRY_BYTE, 1, 0, &request);
    REQUIRE(ferry_recv(world, NULL, 0, FERRY_BYTE, 1 - ferry_rank(world), 1, NULL) ==
            FERRY_ERR_RESOURCE);
    REQUIRE(strstr(ferry_last_error(), "out of memory on rank 1"));
}

static void receive_under_a_new_limit(ferry_comm *world)
{
    job_meet(world);
    limit_memory();
    receive_without_memory(world);
}

static void start_without_memory(void)
{
    ferry_comm *world = NULL;
    use_up_memory();
    REQUIRE(job_init(&world) == FERRY_ERR_RESOURCE && strstr(ferry_last_error(), "ulimit -v"));
}

static void skip_if_sanitized(void)
{
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
    skip(); /* its shadow memory is beyond any limit */
#endif
}

static void a_rank_that_reaches_its_limit_of_memory_says_so(void **state)
{
    (void)state;
    skip_if_sanitized();
    for (spare_bytes = 1 << 20; spare_bytes <= 64 << 20; spare_bytes *= 4) {
        job_run(&(job){.ranks = 2, .before_init = limit_memory, .body = receive_without_memory});
        job_run(&(job){.ranks = 2,
                       .before_init = limit_memory,
                       .body = job_meet,
                       .after_finalize = start_without_memory});
    }
}

static void a_limit_counts_that_is_set_after_the_start(void **state)
{
    (void)state;
    skip_if_sanitized();
    spare_bytes = 1 << 20;
    job_run(&(job){.ranks = 2, .body = receive_under_a_new_limit});
}

static void poll_for_a_while(ferry_comm *world)
{
    job_meet(world);
    struct rusage before;
    struct rusage after;
    REQUIRE(mlockall(MCL_FUTURE) == 0 && getrusage(RUSAGE_SELF, &before) == 0);
    for (int i = 0; i < 5; i++) {
        pause_for(0.002);
        REQUIRE(ferry_iprobe(world, FERRY_ANY_SOURCE, 0, NULL) == FERRY_AGAIN);
    }
    REQUIRE(munlockall() == 0 && getrusage(RUSAGE_SELF, &after) == 0);
    REQUIRE(after.ru_maxrss - before.ru_maxrss < 16 << 10);
    job_meet(world);
}

/* Where the program locks its memory, whatever is mapped is filled, or refused. */
static void looking_for_spare_memory_takes_none(void **state)
{
    (void)state;
    skip_if_sanitized();
    job_run(&(job){.ranks = 2, .before_init = limit_memory, .body = poll_for_a_while});
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_that_can_make_no_connection_says_why_and_recovers),
        cmocka_unit_test(a_world_outlives_another_that_cannot_start),
        cmocka_unit_test(a_rank_that_reaches_its_limit_of_memory_says_so),
        cmocka_unit_test(a_limit_counts_that_is_set_after_the_start),
        cmocka_unit_test(looking_for_spare_memory_takes_none),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
