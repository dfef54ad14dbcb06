/* Refuses one rank its Nth allocation or descriptor, for every N, from ferry_init() to the end.
 *
 *     starve BACKEND HOSTS KIND...           the ranks are threads
 *     starve BACKEND HOSTS KIND... -- FERRY  they are processes, which `FERRY run` starts
 *
 * The first and the last rank are the victim in turn. With 2 HOSTS, the last has one to itself. */
#include "fault_injection.h"
#include "tour.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* The last is the kernel's own limit, which also binds the dynamic loader. */
enum { DESCRIPTOR_LIMIT = ALL_DESCRIPTORS + 1, KINDS, PATIENCE_SECONDS = 30, TRIAL_FILE = 100 };
static const char *const kind_names[KINDS] = {"allocation", "allocations", "descriptor",
                                              "descriptors", "limit"};

typedef struct {
    bool started, aborted;
    ferry_status status;
    char text[1024];
} outcome;

/* In memory that the processes share. */
typedef struct {
    char backend[32];
    int hosts, kind, victim, allowed;
    bool struck;
    outcome ranks[TOUR_RANKS];
} trial;

static void note(outcome *rank, ferry_status status)
{
    if (rank->status == FERRY_OK && status != FERRY_OK) {
        rank->status = status;
        snprintf(rank->text, sizeof rank->text, "%s", ferry_last_error());
    }
}

static int take_part(ferry_comm *world, void *argument)
{
    trial *const t = argument;
    outcome *const mine = &t->ranks[ferry_rank(world)];
    if (strcmp(ferry_backend(world), t->backend) != 0 || ferry_host_count(world) != t->hosts) {
        fprintf(stderr, "fell back to %s on %d hosts\n", ferry_backend(world),
                ferry_host_count(world));
        abort();
    }
    mine->started = true;
    note(mine, tour(world));
    /* The failure of a local call, such as a send, is the program's to pass on. */
    mine->aborted = mine->status != FERRY_OK && ferry_comm_status(world, NULL) == FERRY_OK;
    if (mine->aborted)
        ferry_abort(world, mine->text);
    return 0;
}

static bool run_threads(trial *t)
{
    const resources before = resources_held();
    injection_begin_in_thread(t->victim, t->kind, t->allowed);
    const ferry_status status = ferry_run_threads(TOUR_RANKS, NULL, take_part, t);
    t->struck = injection_has_struck();
    for (int rank = 0; rank < TOUR_RANKS; rank++)
        if (!t->ranks[rank].started)
            note(&t->ranks[rank], status);
    return resources_are_still(before);
}

static void limit_descriptors(int more)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    const int lowest = dup(0);
    close(lowest);
    limit.rlim_cur = more < 0 ? limit.rlim_max : (rlim_t)(lowest + more);
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* A launcher's rank keeps the socket that claims it until the process ends. */
static int count_claims(void)
{
    int claims = 0;
    for (int descriptor = 0; descriptor < 64; descriptor++) {
        struct sockaddr_un name = {0};
        claims += getsockname(descriptor, (void *)&name, &(socklen_t){sizeof name}) == 0 &&
                  strncmp(name.sun_path + 1, "ferry-rank-", strlen("ferry-rank-")) == 0;
    }
    return claims;
}

static int be_a_process(trial *t, int rank)
{
    const resources before = resources_held();
    if (t->hosts > 1 && rank == TOUR_RANKS - 1)
        setenv("FERRY_HOST", "apart", 1);
    if (rank == t->victim && t->kind == DESCRIPTOR_LIMIT)
        limit_descriptors(t->allowed);
    else if (rank == t->victim)
        injection_begin(t->kind, t->allowed);

    ferry_comm *world;
    note(&t->ranks[rank], ferry_init(NULL, &world));
    if (world) {
        take_part(world, t);
        note(&t->ranks[rank], ferry_finalize(world));
    }
    injection_end();
    if (rank == t->victim) {
        t->struck = t->kind == DESCRIPTOR_LIMIT ? t->ranks[rank].status : injection_has_struck();
        if (t->kind == DESCRIPTOR_LIMIT)
            limit_descriptors(-1);
    }
    /* The loader keeps blocks for the plugins that it has mapped. */
    return !resources_are_still((resources){
        resources_held().blocks, before.descriptors + count_claims(), before.shared_mappings});
}

static bool run_processes(const char *ferry, const char *self)
{
    const pid_t launcher = fork();
    if (launcher == 0) {
        alarm(PATIENCE_SECONDS);
        execl(ferry, ferry, "run", "-n", "3", "--bind", "none", self, NULL);
        _exit(127);
    }
    int status = -1;
    waitpid(launcher, &status, 0);
    return status == 0;
}

static bool may_end_with(const trial *t, int rank, ferry_status status)
{
    const outcome *const victim = &t->ranks[t->victim];
    if (status == FERRY_ERR_RESOURCE)
        return t->struck;
    if (victim->status == FERRY_OK || rank == t->victim)
        return status == FERRY_OK; /* it could do without */
    if (!victim->started)
        return status == FERRY_ERR_PEER_LOST; /* it could not tell them why */
    return status == FERRY_OK || (victim->aborted && status == FERRY_ERR_ABORTED);
}

static bool judge(const trial *t, bool clean)
{
    for (int rank = 0; rank < TOUR_RANKS; rank++)
        clean &= may_end_with(t, rank, t->ranks[rank].status);
    if (clean)
        return true;
    printf("FAILED: rank %d with %s %d\n", t->victim, kind_names[t->kind], t->allowed);
    for (int rank = 0; rank < TOUR_RANKS; rank++)
        printf("    rank %d: %s: %s\n", rank, ferry_status_name(t->ranks[rank].status),
               t->ranks[rank].text);
    return false;
}

static bool sweep(trial *t, const char *ferry, const char *self)
{
    int refusals = 0;
    bool passed = true;
    for (t->allowed = 0;; t->allowed++) {
        memset(t->ranks, 0, sizeof t->ranks);
        t->struck = false;
        alarm(2 * PATIENCE_SECONDS);
        passed &= judge(t, ferry ? run_processes(ferry, self) : run_threads(t));
        refusals += t->ranks[t->victim].status == FERRY_ERR_RESOURCE;
        if (!t->struck)
            break;
        /* Processes are slow to start, and threads go through all of those. */
        if (ferry && strstr(t->ranks[t->victim].text, "memory for the settings"))
            t->allowed += 15;
    }
    printf("%s on rank %d: %d counted, %d refusals were fatal\n", kind_names[t->kind], t->victim,
           t->allowed, refusals);
    return passed && refusals > 0;
}

int main(int argc, char **argv)
{
    int rank = 0;
    const bool is_rank = argc == 1 && ferry_launcher_ranks(&rank, NULL, NULL) == FERRY_OK;
    if (!is_rank && (argc < 4 || dup2(memfd_create("trial", 0), TRIAL_FILE) < 0 ||
                     ftruncate(TRIAL_FILE, sizeof(trial)) != 0))
        return 2;
    trial *const t = mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_SHARED, TRIAL_FILE, 0);
    if (t == MAP_FAILED)
        return 2;
    if (is_rank)
        return be_a_process(t, rank);

    setvbuf(stdout, NULL, _IONBF, 0);
    const char *const ferry = strcmp(argv[argc - 2], "--") == 0 ? argv[argc - 1] : NULL;
    snprintf(t->backend, sizeof t->backend, "%s", argv[1]);
    t->hosts = (int)strtol(argv[2], NULL, 10);
    /* What libc keeps for plugins and threads is then there before any count is taken. */
    bool passed = ferry || ferry_run_threads(TOUR_RANKS, NULL, take_part, t) == FERRY_OK;
    for (int i = 3; i < argc - (ferry ? 2 : 0); i++) {
        for (t->kind = 0; strcmp(kind_names[t->kind], argv[i]) != 0;)
            if (++t->kind == KINDS)
                return 2;
        for (t->victim = 0; t->victim < TOUR_RANKS; t->victim += TOUR_RANKS - 1)
            passed &= sweep(t, ferry, argv[0]);
    }
    return !passed;
}
