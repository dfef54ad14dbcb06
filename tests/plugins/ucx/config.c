/* What the plugin makes of UCX's configuration, and of the transports that UCX finds. */
#include "harness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define STAND_IN __attribute__((visibility("default")))

static const char *run_logged(const char *settings)
{
    setenv("FERRY_LOG", "debug", 1);
    const char *const log =
        job_run((job){.ranks = 2, .settings = settings, .captured = true, .body = exercise});
    unsetenv("FERRY_LOG");
    return log;
}

static void run_silently(job wanted)
{
    wanted.captured = true;
    const char *const log = job_run(wanted);
    if (*log)
        FAIL_TEST("with '%s' the ranks said: %s", wanted.settings ? wanted.settings : "", log);
}

/* ---- Keys ----------------------------------------------------------------------------------- */

static int blocking_connects;

/* Stands in for libc's, also in UCX. */
STAND_IN int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    int (*real)(int, __CONST_SOCKADDR_ARG, socklen_t);
    *(void **)&real = dlsym(RTLD_NEXT, "connect");
    int protocol = 0;
    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
    blocking_connects += protocol == IPPROTO_TCP && !(fcntl(fd, F_GETFL) & O_NONBLOCK);
    return real(fd, addr, len);
}

static bool should_block;

static void watch_connects(ferry_comm *world)
{
    exercise(world);
    CHECK_OK(
        ferry_allreduce(world, &blocking_connects, &blocking_connects, 1, FERRY_INT32, FERRY_SUM));
    CHECK_EQUAL(blocking_connects > 0, should_block);
}

static const job over_tcp = {
    .ranks = 2, .settings = "ucx.transports = tcp,self", .captured = true, .body = watch_connects};

/* UCX warns of each key that it has not applied. */
static void every_default_takes_effect(void)
{
    should_block = false;
    run_silently(over_tcp);
    const char *const choices[] = {"ucx.transports = sm,self", "ucx.transports = ^tcp", NULL};
    for (size_t i = 0; i < LENGTH(choices); i++)
        run_silently((job){.ranks = 2, .settings = choices[i], .body = exercise});
}

static void a_value_in_ucx_conf_outranks_a_default(void)
{
    char folder[] = "/tmp/ferry-ucx-XXXXXX";
    char path[64];
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/ucx.conf", folder);
    FILE *const file = fopen(path, "w");
    CHECK(file && fputs("UCX_TCP_CONN_NB=n\n", file) >= 0 && fclose(file) == 0);
    setenv("UCX_CONFIG_DIR", folder, 1);
    should_block = true;
    job_run(over_tcp);
    unsetenv("UCX_CONFIG_DIR");
    CHECK(unlink(path) == 0 && rmdir(folder) == 0);
}

static void misspell_a_key(void)
{
    setenv("UCX_TSL", "tcp", 1);
}

static void what_ucx_says_goes_to_the_standard_error(void)
{
    const job misspelt = {
        .ranks = 2, .before_init = misspell_a_key, .captured = true, .body = exercise};
    CHECK_CONTAINS(job_run(misspelt), "UCX_TSL");
}

/* ---- Transports ----------------------------------------------------------------------------- */

static void the_log_names_the_lanes(void)
{
    CHECK_CONTAINS(run_logged("ucx.transports = tcp,self"),
                   "info: ucx: made an endpoint to rank 1 over tcp/lo\n");
    CHECK_CONTAINS(run_logged("ucx.transports = sm,self"),
                   "info: ucx: made an endpoint to rank 1 over sysv/memory\n");
}

static int is_cma(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size, (void)argument;
    return strstr(library->dlpi_name, "libuct_cma") != NULL;
}

static void ask_for_all_modules_on_rank_1(void)
{
    if (job_rank() == 1)
        setenv("UCX_MODULES", "all", 1);
}

/* It would call prctl(PR_SET_PTRACER_ANY) wherever Yama is on. */
static void the_cma_module_is_loaded_only_on_request(ferry_comm *world)
{
    exercise(world);
    CHECK_EQUAL(dl_iterate_phdr(is_cma, NULL), ferry_rank(world) == 1);
}

static const char *simulated_resource;

/* The plugin loads UCX, and these two stand in for its functions. */
static void *ucx_function(const char *name)
{
    return dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), name);
}

STAND_IN void ucp_context_print_info(ucp_context_h context, FILE *stream)
{
    void (*real)(ucp_context_h, FILE *);
    *(void **)&real = ucx_function("ucp_context_print_info");
    real(context, stream);
    if (simulated_resource)
        fprintf(stream, "#      resource 9  :  md 9  dev 9  flags -- %s\n", simulated_resource);
}

static uint64_t features;

STAND_IN ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                                       const ucp_params_t *params, const ucp_config_t *config,
                                       ucp_context_h *context_p)
{
    __typeof__(ucp_init_version) *real;
    *(void **)&real = ucx_function("ucp_init_version");
    features = params->features;
    return real(api_major_version, api_minor_version, params, config, context_p);
}

static void simulate_efa_on_rank_1(void)
{
    simulated_resource = job_rank() == 1 ? "srd/rdmap0s6:1" : NULL;
}

static void a_rank_with_efa_does_without_wake_ups(ferry_comm *world)
{
    CHECK_EQUAL((features & UCP_FEATURE_WAKEUP) != 0, ferry_rank(world) == 0);
    if (ferry_rank(world) == 0)
        pause_for(0.1);
    exercise(world);
}

/* With RDMA, UCX's own threshold allows for the cost of pinning. */
static void only_tcp_gets_a_threshold_for_zero_copy(void)
{
    const char *const settings = "ucx.transports = tcp,self";
    CHECK_CONTAINS(run_logged(settings), "sets UCX_ZCOPY_THRESH=32K");
    simulated_resource = "rc_verbs/simulated0:1";
    const char *const log = run_logged(settings);
    /* Only each rank's first context, which tells what devices there are, has it. */
    CHECK_EQUAL(2 * count_of("sets UCX_ZCOPY_THRESH", log), count_of("sets UCX_TM_THRESH", log));
    simulated_resource = NULL;
}

static void no_transport_lets_a_peer_copy_by_itself(void)
{
    static const char *const cases[][2] = {
        {"", "sets UCX_TLS=^posix,cma,xpmem\n"},
        {"ucx.transports = ^tcp", "sets UCX_TLS=^posix,cma,xpmem,tcp\n"},
        {"ucx.transports = sm,xpmem,cma,knem,self", "sets UCX_TLS=sysv,self\n"},
        {"ucx.transports = posix,self", "sets UCX_TLS=posix,self\n"}};
    setenv("UCX_MODULES", "all", 1);
    simulated_resource = "xpmem/memory";
    for (size_t i = 0; i < LENGTH(cases); i++)
        CHECK_CONTAINS(run_logged(cases[i][0]), cases[i][1]);
    simulated_resource = NULL;
    unsetenv("UCX_MODULES");
}

/* ---- Refusals ------------------------------------------------------------------------------- */

static void an_unknown_transport_is_refused_with_the_cure(int rank)
{
    (void)rank;
    const ferry_options options = job_options("ucx.transports = pigeon");
    CHECK_ERROR(ferry_init(&options, &(ferry_comm *){NULL}), FERRY_ERR_CONFIG,
                "check ucx.transports");
}

static void ranks_with_no_path_between_them_are_told(ferry_comm *world)
{
    CHECK_ERROR(ferry_barrier(world), FERRY_ERR_TRANSPORT, "which tried no network device");
}

static void a_world_outlives_another_that_has_no_descriptors(ferry_comm *world)
{
    exercise(world);
    job_meet();
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128}) == 0);
    int held[128];
    int count = 0;
    while ((held[count] = dup(STDERR_FILENO)) >= 0)
        count++;
    CHECK(count > 0);
    close(held[--count]);
    const ferry_options options = job_options(NULL);
    CHECK_ERROR(ferry_init(&options, &(ferry_comm *){NULL}), FERRY_ERR_RESOURCE, "open files");
    while (count > 0)
        close(held[--count]);
    exercise(world);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_default_takes_effect),
        TEST(a_value_in_ucx_conf_outranks_a_default),
        TEST(what_ucx_says_goes_to_the_standard_error),
        TEST(the_log_names_the_lanes),
        TEST(only_tcp_gets_a_threshold_for_zero_copy),
        TEST(no_transport_lets_a_peer_copy_by_itself),
        TEST_JOB(the_cma_module_is_loaded_only_on_request, .ranks = 2,
                 .before_init = ask_for_all_modules_on_rank_1),
        TEST_JOB(a_rank_with_efa_does_without_wake_ups, .ranks = 2,
                 .before_init = simulate_efa_on_rank_1),
        TEST_PROGRAM(an_unknown_transport_is_refused_with_the_cure, .ranks = 2),
        TEST_JOB(ranks_with_no_path_between_them_are_told, .ranks = 2,
                 .settings = "ucx.transports = self"),
        TEST_JOB(a_world_outlives_another_that_has_no_descriptors, .ranks = 2),
    };
    return test_main(tests, LENGTH(tests), argc, argv);
}
