/* Which communicators get levels within a host, on a made-up machine or by declaration. */
#include "harness.h"

#include "runtime/comm.h"

#include <ftw.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Two nodes, each with two caches of four cores. A node's cores are not all adjacent. */
enum { CORES = 16, RANKS = 8 };
static const char *const node_lists[] = {"0-3,8-11", "4-7,12-15"};
static const char *const cache_lists[] = {"0-3", "4-7", "8-11", "12-15"};

static char machine[] = "/tmp/ferry-topology-XXXXXX";
static const char *machine_part = "";
static int looks;        /* into the machine's files */
static unsigned allowed; /* a bit for each core of this rank */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __real_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found);
int __wrap_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found);
int __wrap_sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cores);

int __wrap_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    static const char folder[] = "/sys/devices/system/cpu/";
    if (strncmp(pattern, folder, strlen(folder)) != 0)
        return __real_glob(pattern, flags, on_error, found);
    char moved[256];
    (void)snprintf(moved, sizeof moved, "%s%s/%s", machine, machine_part, pattern + strlen(folder));
    looks++;
    return __real_glob(moved, flags, on_error, found);
}

int __wrap_sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cores)
{
    (void)pid;
    CPU_ZERO_S(bytes, cores);
    for (size_t core = 0; core < CORES; core++)
        if (allowed >> core & 1)
            CPU_SET(core, cores);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void write_list(const char *part, int core, const char *name, const char *list)
{
    char path[256];
    (void)snprintf(path, sizeof path, "%s%s/cpu%d/%s", machine, part, core, name);
    for (char *slash = path + strlen(machine); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(path, 0700);
    }
    FILE *const file = fopen(path, "we");
    CHECK(file && fprintf(file, "%s\n", list) > 0 && fclose(file) == 0);
}

static void make_machine(void)
{
    CHECK(mkdtemp(machine));
    for (int core = 0; core < CORES; core++) {
        const int node = core / 4 % 2;
        write_list("", core, node ? "node1/cpulist" : "node0/cpulist", node_lists[node]);
        write_list("", core, "cache/index3/shared_cpu_list", cache_lists[core / 4]);
        write_list("/no-numa", core, "cache/index3/shared_cpu_list", cache_lists[core / 4]);
    }
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *depth)
{
    (void)about, (void)kind, (void)depth;
    return remove(path);
}

/* `wanted` has a digit for each rank's domain, or is "flat". */
static void expect_domains(const ferry_comm *comm, const char *wanted)
{
    char seen[RANKS + 1] = "flat";
    for (int rank = 0; comm->domains && rank < comm->size; rank++)
        (void)snprintf(seen + rank, 2, "%c", '0' + comm->domains[rank]);
    if (strcmp(seen, wanted) != 0)
        FAIL_TEST("%s is %s, not %s", comm->name, seen, wanted);
    CHECK(!comm->domains == !comm->within_domain);
}

static void expect_levels(const char *settings, const char *outer, const char *inner)
{
    ferry_comm *const world = job_join(settings);
    expect_domains(world, outer);
    if (inner)
        expect_domains(world->within_domain, inner);
    if (world->across_domains)
        expect_domains(world->across_domains, "flat");
    exercise(world);
    CHECK_OK(ferry_finalize(world));
}

static void nodes_and_then_caches_divide_the_ranks(int rank)
{
    allowed = 3U << 2 * rank;
    expect_levels("flat_ranks = 3", "00110011", "0011");
    expect_levels("flat_ranks = 4", "00110011", "flat");
    machine_part = "/no-numa";
    expect_levels("flat_ranks = 3", "00112233", "flat");
}

static void a_rank_must_be_confined_to_its_domain(int rank)
{
    allowed = rank == 0 ? 0x0101 : 3U << 2 * rank; /* in one node, but in two caches */
    expect_levels("flat_ranks = 3", "00110011", rank / 2 % 2 ? "0011" : "flat");
    allowed = rank == 0 ? 0x0011 : 3U << 2 * rank;
    expect_levels("flat_ranks = 3", "flat", NULL);
    allowed = 0xffff;
    expect_levels("flat_ranks = 3", "flat", NULL);
}

static void ranks_that_share_cores_stay_flat(int rank)
{
    allowed = 1U << rank / 4 * 4;
    expect_levels("flat_ranks = 3", "flat", NULL);
}

static void few_ranks_look_at_no_file(int rank)
{
    allowed = 3U << 2 * rank;
    expect_levels(NULL, "flat", NULL);
    expect_levels("flat_ranks = 8", "flat", NULL);
    expect_levels("flat_ranks = 3\nlevels = off", "flat", NULL);
    CHECK_EQUAL(looks, 0);
}

static const char *declared(const char *name, int value)
{
    static char settings[64];
    (void)snprintf(settings, sizeof settings, "flat_ranks = 3\n%s = %d", name, value);
    return settings;
}

static void a_declaration_takes_the_place_of_the_system(int rank)
{
    allowed = 1;
    expect_levels(declared("numa_node", rank % 3), "01201201", "flat");
    expect_levels(declared("l3_cache", rank > 0), "01111111", "flat");
    expect_levels(declared("numa_node", rank % 5), "flat", NULL); /* too few ranks in each */
    CHECK_EQUAL(looks, 0);
}

static void a_part_is_divided_by_its_own_ranks(int rank)
{
    allowed = 3U << 2 * rank;
    ferry_comm *const world = job_join("flat_ranks = 3"), *part = NULL;
    CHECK_OK(ferry_comm_split(world, rank % 2, -rank, &part));
    expect_domains(part, "0101");
    CHECK_OK(ferry_comm_set_timeout(part, 77));
    CHECK_EQUAL(part->within_domain->timeout, part->timeout);
    exercise(part);
    CHECK_OK(ferry_comm_free(part));
    CHECK_OK(ferry_finalize(world));
}

/* The root makes all its calls before the others make any. Rank 0 is a leader, and 7 is none. */
static void a_root_runs_ahead_through_the_levels(int rank)
{
    enum { AHEAD = 40 };
    allowed = 3U << 2 * rank;
    ferry_comm *const world = job_join("flat_ranks = 3\nalgorithm.flat_bytes = 0");
    ferry_choice choice = {0};
    CHECK_OK(ferry_explain(world, FERRY_BCAST, 1, FERRY_INT32, 0, &choice));
    CHECK_CONTAINS(choice.algorithm, "two_levels");
    for (int root = 0; root < RANKS; root += RANKS - 1) {
        if (rank != root)
            job_meet();
        for (int32_t call = 0; call < AHEAD; call++) {
            int32_t value = rank == root ? call : -1;
            CHECK_OK(ferry_bcast(world, &value, 1, FERRY_INT32, root));
            CHECK_EQUAL(value, call);
        }
        if (rank == root)
            job_meet();
        CHECK_OK(ferry_barrier(world));
    }
    CHECK_OK(ferry_finalize(world));
}

enum { LEVELED_COUNT = 100 }; /* a bcast of one element is flat */

/* The error may come in the bcast or in the next call. */
static void expect_mismatch(size_t count, int root, const char *words)
{
    int32_t values[LEVELED_COUNT] = {0};
    allowed = 3U << 2 * job_rank();
    ferry_comm *const world = job_join("flat_ranks = 3\nalgorithm.flat_bytes = 1K\nlog = error");
    job_meet();
    ferry_status status = ferry_bcast(world, values, count, FERRY_INT32, root);
    if (status == FERRY_OK)
        status = ferry_alltoall(world, values, values, 1, FERRY_INT32);
    CHECK_ERROR(status, FERRY_ERR_MISMATCH, words);
    (void)ferry_finalize(world);
}

static void a_flat_call_against_one_in_levels_is_a_mismatch(int rank)
{
    expect_mismatch(rank == RANKS - 1 ? 1 : LEVELED_COUNT, 0, "disagree");
    expect_mismatch(rank == 0 ? 1 : LEVELED_COUNT, 0, "disagree");
}

/* Every rank takes itself for the root, so only the flat alltoall compares anything. */
static void a_flat_call_blames_the_earlier_one_in_levels(int rank)
{
    expect_mismatch(LEVELED_COUNT, rank, "before alltoall #2");
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST_PROGRAM(nodes_and_then_caches_divide_the_ranks, .ranks = RANKS),
        TEST_PROGRAM(a_rank_must_be_confined_to_its_domain, .ranks = RANKS),
        TEST_PROGRAM(ranks_that_share_cores_stay_flat, .ranks = RANKS),
        TEST_PROGRAM(few_ranks_look_at_no_file, .ranks = RANKS),
        TEST_PROGRAM(a_declaration_takes_the_place_of_the_system, .ranks = RANKS),
        TEST_PROGRAM(a_part_is_divided_by_its_own_ranks, .ranks = RANKS),
        TEST_PROGRAM(a_root_runs_ahead_through_the_levels, .ranks = RANKS),
        TEST_PROGRAM(a_flat_call_against_one_in_levels_is_a_mismatch, .ranks = RANKS),
        TEST_PROGRAM(a_flat_call_blames_the_earlier_one_in_levels, .ranks = RANKS),
    };
    make_machine();
    const int status = test_main(tests, LENGTH(tests), argc, argv);
    CHECK(nftw(machine, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    return status;
}
