/* Finds a rank's NUMA node and L3 cache, and divides communicators by host, node or cache. */
#include "comm/topology.h"

#include "base/error.h"
#include "base/hash.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    core_setting setting;
    const char *cores_file; /* a pattern, in the folder of any core there */
} tiers[TIERS] = {[TIER_NODE] = {"node", SETTING_NUMA_NODE, "node[0-9]*/cpulist"},
                  [TIER_CACHE] = {"cache", SETTING_L3_CACHE, "cache/index3/shared_cpu_list"}};

static bool may_divide_a_host(const world *w, int ranks)
{
    const ferry_value *const values = settings_core(w->settings)->values;
    return values[SETTING_LEVELS].number && ranks > values[SETTING_FLAT_RANKS].number;
}

/* ---- This rank ------------------------------------------------------------------------------ */

/* Whether a list such as "0-7,64-71" has all these cores. */
static bool list_covers(char *next, const cpu_set_t *cores)
{
    int covered = 0;
    do {
        const unsigned long first = strtoul(next, &next, 10);
        const unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;
        for (unsigned long core = first; core <= last && core < CPU_SETSIZE; core++)
            covered += CPU_ISSET(core, cores) != 0;
    } while (*next++ == ',');
    return covered == CPU_COUNT(cores);
}

/* A domain is known by its list of cores. Where the kernel lists none, the host is one domain. */
static uint64_t find_domain(const char *cores_file, const cpu_set_t *cores)
{
    size_t core = 0;
    while (core < CPU_SETSIZE && !CPU_ISSET(core, cores))
        core++;
    char pattern[128], line[4096];
    (void)snprintf(pattern, sizeof pattern, "/sys/devices/system/cpu/cpu%zu/%s", core, cores_file);
    glob_t found;
    const int result = glob(pattern, 0, NULL, &found);
    FILE *const file = result == 0 ? fopen(found.gl_pathv[0], "re") : NULL;
    globfree(&found);
    if (!file)
        return result == GLOB_NOMATCH ? 1 : UNCONFINED;
    const bool confined = fgets(line, sizeof line, file) && list_covers(line, cores);
    (void)fclose(file);
    return confined ? hash_text(0, line) | 1 : UNCONFINED;
}

locality topology_locate(const world *w, const cpu_set_t *cores)
{
    const ferry_value *const values = settings_core(w->settings)->values;
    locality mine = {.declared = *values[SETTING_NUMA_NODE].text || *values[SETTING_L3_CACHE].text};
    uint64_t path = 0;
    for (int tier = 0; tier < TIERS && may_divide_a_host(w, w->size); tier++) {
        const uint64_t domain = mine.declared ? hash_text(0, values[tiers[tier].setting].text) | 1
                                              : find_domain(tiers[tier].cores_file, cores);
        if (domain == UNCONFINED)
            break;
        mine.domains[tier] = path = hash_word(path, domain) | 1;
    }
    return mine;
}

/* ---- A communicator ------------------------------------------------------------------------- */

/* Where ranks share cores, each level costs a trip through the scheduler, which is more than it
 * saves. So there only a declaration counts. */
static uint64_t domain_of(const ferry_comm *comm, int rank, int tier)
{
    const locality *const where = &comm->world->members[comm->world_ranks[rank]].locality;
    return comm->world->oversubscribed && !where->declared ? UNCONFINED : where->domains[tier];
}

/* Whether every rank is confined to a domain of this tier, and not all to the same. */
static bool spans_domains(const ferry_comm *comm, int tier)
{
    bool differ = false;
    for (int rank = 0; rank < comm->size; rank++) {
        if (domain_of(comm, rank, tier) == UNCONFINED)
            return false;
        differ |= domain_of(comm, rank, tier) != domain_of(comm, 0, tier);
    }
    return differ;
}

/* Numbers the domains in the order of their lowest ranks, and returns how many there are. */
static int number_domains(const ferry_comm *comm, int tier, int *domains)
{
    int count = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        int lowest = 0;
        while (domain_of(comm, lowest, tier) != domain_of(comm, rank, tier))
            lowest++;
        domains[rank] = lowest == rank ? count++ : domains[lowest];
    }
    return count;
}

static ferry_status allocate_domains(ferry_comm *comm)
{
    comm->domains = calloc((size_t)comm->size, sizeof *comm->domains);
    return comm->domains ? FERRY_OK : error_memory("a communicator");
}

/* By the widest tier in which the ranks differ. The part of each domain is then divided in turn. */
static ferry_status divide_host(ferry_comm *comm, const char **kind)
{
    int tier = 0;
    while (tier < TIERS && !spans_domains(comm, tier))
        tier++;
    if (tier == TIERS)
        return FERRY_OK;
    TRY(allocate_domains(comm));
    *kind = tiers[tier].name;
    if (2 * number_domains(comm, tier, comm->domains) > comm->size) { /* most would be leaders */
        free(comm->domains);
        comm->domains = NULL;
    }
    return FERRY_OK;
}

ferry_status topology_divide(ferry_comm *comm, const char **kind)
{
    if (comm->host_count == 1)
        return (comm->transport->slots->traits & FERRY_WANTS_LEVELS) &&
                       may_divide_a_host(comm->world, comm->size)
                   ? divide_host(comm, kind)
                   : FERRY_OK;
    if (!comm->within_host || !settings_core(comm->world->settings)->values[SETTING_LEVELS].number)
        return FERRY_OK;
    TRY(allocate_domains(comm));
    *kind = "host";
    memcpy(comm->domains, comm->hosts, (size_t)comm->size * sizeof *comm->hosts);
    return FERRY_OK;
}
