/* Reads what launchers announce in the environment, and tells which of several is the nearest. */
#include "boot/launcher.h"

#include "base/error.h"
#include "base/hash.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 1 << FERRY_RANK_BITS };

/* Under Slurm a batch shell has SLURM_NTASKS too: only a step's own count announces ranks. A job's
 * name leaves out MASTER_ADDR, which Kubernetes' operators spell differently for rank 0. */
static const struct {
    const char *rank, *size, *local_rank;
    const char *job[3];
} variables[LAUNCHER_NONE] = {
    [LAUNCHER_FERRY] = {"FERRY_RANK", "FERRY_SIZE", "FERRY_LOCAL_RANK", {NULL}},
    [LAUNCHER_TORCHRUN] = {"RANK", "WORLD_SIZE", "LOCAL_RANK", {"TORCHELASTIC_RUN_ID"}},
    [LAUNCHER_OPEN_MPI] = {"OMPI_COMM_WORLD_RANK",
                           "OMPI_COMM_WORLD_SIZE",
                           "OMPI_COMM_WORLD_LOCAL_RANK",
                           {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    [LAUNCHER_PMI] = {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", {NULL}},
    [LAUNCHER_SLURM] = {"SLURM_PROCID",
                        "SLURM_STEP_NUM_TASKS",
                        "SLURM_LOCALID",
                        {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID"}},
};

/* A bit for each launcher. */
typedef unsigned launcher_set;

static launcher_set only(launcher by)
{
    return 1U << by;
}

static launcher first_of(launcher_set set)
{
    return (launcher)__builtin_ctz(set | only(LAUNCHER_NONE));
}

const char *launcher_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool launcher_parse_number(const char *digits, int least, int most, int *number)
{
    char *end = NULL;
    const long long value = strtoll(digits, &end, 10);
    if (end == digits)
        return false;
    while (isspace((unsigned char)*end))
        end++;
    if (*end || value < least || value > most)
        return false;
    *number = (int)value;
    return true;
}

ferry_status launcher_number(const char *name, int least, int most, int *number)
{
    const char *value = launcher_variable(name);
    if (!value)
        return error_set(FERRY_ERR_CONFIG, "%s is not set; give it a whole number from %d to %d",
                         name, least, most);
    if (!launcher_parse_number(value, least, most, number))
        return error_set(FERRY_ERR_CONFIG, "%s is '%s'; give it a whole number from %d to %d", name,
                         value, least, most);
    return FERRY_OK;
}

bool launcher_says(const char *name, int expected)
{
    const char *value = launcher_variable(name);
    int number = 0;
    return value && launcher_parse_number(value, expected, expected, &number);
}

static bool has_announced(launcher by)
{
    const bool has_size = launcher_variable(variables[by].size);
    if (by == LAUNCHER_FERRY)
        return has_size || launcher_variable(variables[by].rank);
    if (by != LAUNCHER_TORCHRUN || !has_size)
        return has_size;
    /* Job scripts export WORLD_SIZE for all and leave the rank to the program, and containers come
     * with a WORLD_SIZE of 1. Neither may hide the launcher that really started this process. */
    return launcher_variable(variables[by].rank) &&
           (!launcher_says(variables[by].size, 1) || launcher_variable("TORCHELASTIC_RUN_ID"));
}

static const char *shown(const char *name)
{
    const char *value = launcher_variable(name);
    return value ? value : "";
}

static bool agree(launcher one, launcher other)
{
    return strcmp(shown(variables[one].rank), shown(variables[other].rank)) == 0 &&
           strcmp(shown(variables[one].size), shown(variables[other].size)) == 0;
}

/* Finds the nearest process that lacks the ranks of some of `set`, and returns those launchers. */
static launcher_set find_newest(launcher_set set, ancestor *starter)
{
    while (ancestor_next(starter)) {
        launcher_set newer = 0;
        for (launcher by = 0; by < LAUNCHER_NONE; by++)
            if (set & only(by) && !(ancestor_shares(starter, variables[by].rank) &&
                                    ancestor_shares(starter, variables[by].size)))
                newer |= only(by);
        if (newer)
            return newer;
    }
    return set;
}

/* One process has handed over the ranks of several launchers: it brought an outer job's variables
 * from another host, or it ran a wrapper that added some. This leaves out what it cannot have
 * meant. */
static launcher_set break_tie(launcher_set tied, const ancestor *starter)
{
    const char *const run = launcher_variable("FERRY_RUN");
    if (tied & only(LAUNCHER_FERRY)) {
        if (!run || ancestor_shares(starter, "FERRY_RUN")) /* the user has set them */
            return only(LAUNCHER_FERRY);
        char supervisor[32];
        const int length = snprintf(supervisor, sizeof supervisor, "/proc/%d/", starter->pid);
        if ((starter->variables || starter->is_slurm_step) &&
            strncmp(run, supervisor, (size_t)length) != 0 && tied != only(LAUNCHER_FERRY))
            tied &= ~only(LAUNCHER_FERRY);
    }
    if (!starter->is_slurm_step && tied != only(LAUNCHER_SLURM))
        tied &= ~only(LAUNCHER_SLURM);
    return tied;
}

/* Of the launchers that have announced ranks, those that may be the nearest. */
static launcher_set find_nearest(void)
{
    launcher_set set = 0;
    for (launcher by = 0; by < LAUNCHER_NONE; by++)
        set |= has_announced(by) ? only(by) : 0;
    if (launcher_says("FERRY_SIZE", 1) && !launcher_variable("FERRY_RUN")) /* the user's wish */
        return only(LAUNCHER_FERRY);
    /* A program that uses PyTorch too repeats its rank in PyTorch's words. */
    if (agree(LAUNCHER_TORCHRUN, LAUNCHER_FERRY) && !launcher_variable("TORCHELASTIC_RUN_ID"))
        set &= ~only(LAUNCHER_TORCHRUN);
    if ((set & (set - 1)) == 0)
        return set;
    ancestor starter = {0};
    const launcher_set nearest = break_tie(find_newest(set, &starter), &starter);
    ancestor_close(&starter);
    /* A launcher of one rank may be only a wrapper round a rank that the user has numbered. */
    const bool is_wrapper =
        !launcher_variable("FERRY_RUN") && launcher_says(variables[first_of(nearest)].size, 1);
    return is_wrapper ? nearest | (set & only(LAUNCHER_FERRY)) : nearest;
}

static ferry_status choose(launcher *chosen)
{
    const launcher_set nearest = find_nearest();
    const launcher one = *chosen = first_of(nearest);
    for (launcher other = one; other < LAUNCHER_NONE; other++)
        if (nearest & only(other) && !agree(one, other))
            return error_set(FERRY_ERR_CONFIG,
                             "two launchers announce ranks, %s=%s %s=%s and %s=%s %s=%s, and "
                             "nothing tells which started this process; unset the outer one's",
                             variables[one].rank, shown(variables[one].rank), variables[one].size,
                             shown(variables[one].size), variables[other].rank,
                             shown(variables[other].rank), variables[other].size,
                             shown(variables[other].size));
    return FERRY_OK;
}

static bool starts_with(const char *whole, const char *start)
{
    return strncmp(whole, start, strlen(start)) == 0;
}

const char *launcher_own_variable(const announcement *ranks, const char *name)
{
    const char *const value = launcher_variable(name);
    if (!value)
        return NULL;
    if (starts_with(name, "PMIX_")) /* hydra serves no PMIx */
        return ranks->by == LAUNCHER_PMI && launcher_variable("MPI_LOCALRANKID") ? NULL : value;
    if (!ranks->is_inside_ferry)
        return value;
    /* Within `ferry run`, any address but its own has been given for the inner job. */
    if (strcmp(name, "FERRY_RENDEZVOUS") == 0)
        return launcher_variable("FERRY_RUN") && !starts_with(value, "@ferry-run-") ? value : NULL;
    return starts_with(name, "FERRY_RUN") ? NULL : value;
}

bool launcher_is_srun(const announcement *ranks)
{
    if (ranks->by != LAUNCHER_PMI)
        return ranks->by == LAUNCHER_SLURM;
    return launcher_variable("PMI_JOBID") && !launcher_variable("MPI_LOCALRANKID") &&
           launcher_says(variables[LAUNCHER_SLURM].size, ranks->size);
}

static ferry_status read_local_rank(announcement *ranks)
{
    const char *name = variables[ranks->by].local_rank;
    /* srun --mpi=pmi2 speaks PMI, and gives the local rank in its own words. */
    if (ranks->by == LAUNCHER_PMI && !launcher_variable(name) && launcher_variable("PMI_JOBID"))
        name = variables[LAUNCHER_SLURM].local_rank;
    ranks->local_rank = -1;
    return launcher_variable(name) ? launcher_number(name, 0, MOST_RANKS - 1, &ranks->local_rank)
                                   : FERRY_OK;
}

static uint64_t hash_job(const announcement *ranks)
{
    const launcher by = launcher_is_srun(ranks) ? LAUNCHER_SLURM : ranks->by;
    uint64_t hash = 0;
    for (size_t i = 0; i < 3 && variables[by].job[i]; i++)
        hash = hash_text(hash, shown(variables[by].job[i]));
    return hash;
}

ferry_status launcher_announcement(announcement *ranks)
{
    *ranks = (announcement){.size = 1};
    TRY(choose(&ranks->by));
    if (ranks->by == LAUNCHER_NONE)
        return FERRY_OK;
    ranks->is_inside_ferry = ranks->by != LAUNCHER_FERRY && has_announced(LAUNCHER_FERRY);
    ranks->size_variable = variables[ranks->by].size;
    TRY(launcher_number(ranks->size_variable, 1, MOST_RANKS, &ranks->size));
    TRY(launcher_number(variables[ranks->by].rank, 0, ranks->size - 1, &ranks->rank));
    ranks->job = hash_job(ranks);
    return read_local_rank(ranks);
}

ferry_status ferry_launcher_ranks(int *rank, int *size, int *local_rank)
{
    announcement ranks;
    TRY(launcher_announcement(&ranks));
    if (rank)
        *rank = ranks.rank;
    if (size)
        *size = ranks.size;
    if (local_rank)
        *local_rank = ranks.local_rank;
    return FERRY_OK;
}
