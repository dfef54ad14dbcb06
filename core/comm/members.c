/* Who and where the ranks of a new world are. */
#include "comm/members.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "boot/boot.h"
#include "comm/topology.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    uint64_t host, process; /* equal for the ranks that share one */
    uint64_t kernel;        /* and for those that share a machine, whatever their hosts */
    cpu_set_t cores;
    uint64_t birth; /* unlike that of any other rank, ever */
    member self;    /* with its own rank as its host */
} introduction;

static uint64_t hash_namespace(uint64_t hash, const char *path)
{
    struct stat name_space;
    return stat(path, &name_space) == 0 ? hash_word(hash, name_space.st_ino) : hash;
}

/* Without /proc, a host's name has to do. Without a descriptor to read it by, this rank would pass
 * for one on another host. */
static ferry_status identify_kernel(uint64_t *kernel)
{
    char boot_id[64] = {0};
    const int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, boot_id, sizeof boot_id - 1) < 0)
            boot_id[0] = '\0';
        (void)close(file);
    } else if (error_is_shortage(errno)) {
        return error_system(FERRY_ERR_RESOURCE, "cannot find out which host this is");
    }
    *kernel = hash_text(0, boot_id);
    return FERRY_OK;
}

/* Ranks share a host if they share a name, a running kernel and a network namespace: containers
 * that cannot reach each other's local sockets are apart, whatever they are called. */
static uint64_t identify_host(uint64_t kernel, const char *name)
{
    return hash_namespace(hash_text(kernel, name), "/proc/thread-self/ns/net");
}

static ferry_status introduce(const world *w, introduction *mine)
{
    const ferry_value *const values = settings_core(w->settings)->values;
    char system_name[256] = {0};
    (void)gethostname(system_name, sizeof system_name - 1);
    const char *const name = *values[SETTING_HOST].text ? values[SETTING_HOST].text : system_name;
    uint64_t kernel = 0;
    TRY(identify_kernel(&kernel));

    member *const self = &mine->self;
    *self = (member){.host = w->rank, .pid = getpid()};
    mine->kernel = kernel;
    if (sched_getaffinity(0, sizeof mine->cores, &mine->cores) != 0)
        CPU_ZERO(&mine->cores);
    self->locality = topology_locate(w, &mine->cores);
    mine->host = identify_host(kernel, name);
    mine->process = hash_namespace(
        hash_word(identify_host(kernel, system_name), (uint64_t)self->pid), "/proc/self/ns/pid");
    mine->birth = hash_word(hash_word(mine->process, (uintptr_t)w), (uint64_t)clock_now());
    (void)snprintf(self->host_name, NAME_BYTES, "%.*s", NAME_BYTES - 1, name);
    (void)snprintf(self->switch_name, NAME_BYTES, "%s", values[SETTING_SWITCH].text);
    if (!*self->switch_name)
        boot_switch_name(self->switch_name, NAME_BYTES);
    return FERRY_OK;
}

static int by_process(const void *left, const void *right)
{
    const introduction *const a = left;
    const introduction *const b = right;
    return (a->process > b->process) - (a->process < b->process);
}

static int by_host_then_rank(const void *left, const void *right)
{
    const introduction *const a = left;
    const introduction *const b = right;
    if (a->host != b->host)
        return a->host < b->host ? -1 : 1;
    return a->self.host - b->self.host;
}

static bool is_oversubscribed(const world *w, const introduction *everyone)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    int ranks = 0;
    for (int rank = 0; rank < w->size; rank++) {
        if (everyone[rank].kernel == everyone[w->rank].kernel) {
            CPU_OR(&cores, &cores, &everyone[rank].cores);
            ranks++;
        }
    }
    return ranks > CPU_COUNT(&cores);
}

static void record(world *w, introduction *everyone)
{
    w->oversubscribed = is_oversubscribed(w, everyone);
    w->identity = everyone[0].birth;
    qsort(everyone, (size_t)w->size, sizeof *everyone, by_process);
    for (int i = 1; i < w->size; i++) {
        if (everyone[i].process != everyone[i - 1].process)
            continue;
        w->threads = true;
        w->is_thread |= everyone[i].self.host == w->rank || everyone[i - 1].self.host == w->rank;
    }

    qsort(everyone, (size_t)w->size, sizeof *everyone, by_host_then_rank);
    int lowest = 0;
    for (int i = 0; i < w->size; i++) {
        const int rank = everyone[i].self.host;
        if (i == 0 || everyone[i].host != everyone[i - 1].host)
            lowest = rank;
        w->members[rank] = everyone[i].self;
        w->members[rank].host = lowest;
    }
}

/* The exchange may be the program's own. */
static ferry_status check_order(const world *w, const introduction *everyone)
{
    for (int rank = 0; rank < w->size; rank++)
        if (everyone[rank].self.host != rank)
            return error_set(
                FERRY_ERR_CONFIG,
                "the start-up data of rank %d came in the place of rank %d's: every "
                "rank needs a number of its own, and the exchange must keep their order",
                everyone[rank].self.host, rank);
    return FERRY_OK;
}

ferry_status members_exchange(bootstrap_group *all)
{
    world *const w = all->world;
    introduction mine;
    TRY(introduce(w, &mine));
    introduction *const everyone = calloc((size_t)w->size, sizeof *everyone);
    w->members = calloc((size_t)w->size, sizeof *w->members);
    ferry_status status = everyone && w->members
                              ? bootstrap_allgather(all, &mine, everyone, sizeof mine)
                              : error_memory("the list of ranks");
    if (status == FERRY_OK)
        status = check_order(w, everyone);
    if (status == FERRY_OK)
        record(w, everyone);
    free(everyone);
    return status;
}
