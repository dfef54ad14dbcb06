/* Divides the cores among the ranks, with the topology from hwloc where it is installed. */
#include "run/run.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool user_gives_topology(void)
{
    return getenv("HWLOC_XMLFILE") || getenv("HWLOC_SYNTHETIC");
}

#ifdef HAVE_HWLOC
#include <dlfcn.h>
#include <hwloc.h>

/* The functions that are used, in the library of hwloc 2. */
#define EACH_FUNCTION(X)                   \
    X(hwloc_topology_init)                 \
    X(hwloc_topology_set_all_types_filter) \
    X(hwloc_topology_set_type_filter)      \
    X(hwloc_topology_load)                 \
    X(hwloc_topology_destroy)              \
    X(hwloc_get_type_depth)                \
    X(hwloc_get_obj_by_depth)              \
    X(hwloc_bitmap_next)

#define DECLARE(name) __typeof__(name) *(name);
typedef struct {
    EACH_FUNCTION(DECLARE)
} hwloc_functions;

static bool find(void *library, const char *name, void *function)
{
    const void *found = dlsym(library, name);
    memcpy(function, (const void *)&found, sizeof found);
    return found;
}

static bool load_functions(hwloc_functions *call)
{
    void *library = dlopen("libhwloc.so.15", RTLD_LAZY | RTLD_LOCAL);
#define FIND(name) &&find(library, #name, (void *)&call->name)
    return library EACH_FUNCTION(FIND);
}

/* Packages and cores are all that matters. hwloc's plugins find devices, and its x86 component
 * visits every processor: both take longer than the whole of a short job. */
static hwloc_topology_t load_topology(const hwloc_functions *call)
{
    static const char *const variables[][2] = {{"HWLOC_PLUGINS_PATH", ""},
                                               {"HWLOC_COMPONENTS", "linux,stop"}};
    bool is_ours[2] = {false, false};
    for (int i = 0; i < 2 && !user_gives_topology(); i++)
        is_ours[i] = !getenv(variables[i][0]) && setenv(variables[i][0], variables[i][1], 0) == 0;
    hwloc_topology_t topology = NULL;
    if (call->hwloc_topology_init(&topology) == 0) {
        (void)call->hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
        (void)call->hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PACKAGE,
                                                   HWLOC_TYPE_FILTER_KEEP_ALL);
        (void)call->hwloc_topology_set_type_filter(topology, HWLOC_OBJ_CORE,
                                                   HWLOC_TYPE_FILTER_KEEP_ALL);
        if (call->hwloc_topology_load(topology) != 0) {
            call->hwloc_topology_destroy(topology);
            topology = NULL;
        }
    }
    for (int i = 0; i < 2; i++)
        if (is_ours[i])
            (void)unsetenv(variables[i][0]);
    return topology;
}

/* Lists the allowed processors of each core that has any, neighbors first. Returns how many. */
static int list_cores(const cpu_set_t *allowed, cpu_set_t *cores)
{
    hwloc_functions call;
    hwloc_topology_t topology = load_functions(&call) ? load_topology(&call) : NULL;
    if (!topology)
        return 0;
    const int depth = call.hwloc_get_type_depth(topology, HWLOC_OBJ_CORE);
    int count = 0;
    for (hwloc_obj_t core = call.hwloc_get_obj_by_depth(topology, depth, 0);
         core && count < CPU_COUNT(allowed); core = core->next_cousin) {
        for (int cpu = -1; (cpu = call.hwloc_bitmap_next(core->cpuset, cpu)) >= 0;)
            if (CPU_ISSET((size_t)cpu, allowed))
                CPU_SET((size_t)cpu, &cores[count]);
        count += CPU_COUNT(&cores[count]) > 0;
    }
    call.hwloc_topology_destroy(topology);
    return count;
}
#else
static int list_cores(const cpu_set_t *allowed, cpu_set_t *cores)
{
    (void)allowed;
    (void)cores;
    return 0;
}
#endif

static bool file_says_zero(const char *path)
{
    char line[8] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const bool is_zero = fgets(line, sizeof line, file) && strcmp(line, "0\n") == 0;
    (void)fclose(file);
    return is_zero;
}

/* With one thread a core and one memory node, there is no topology worth the time to find it. */
static bool is_flat(void)
{
    return !user_gives_topology() && file_says_zero("/sys/devices/system/cpu/smt/active") &&
           file_says_zero("/sys/devices/system/node/online");
}

static int list_processors(const cpu_set_t *allowed, cpu_set_t *cores)
{
    int count = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, allowed))
            CPU_SET(cpu, &cores[count++]);
    return count;
}

cpu_set_t *cores_share(int ranks)
{
    cpu_set_t allowed;
    if (ranks <= 1 || sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        CPU_COUNT(&allowed) < ranks)
        return NULL;
    cpu_set_t *cores = calloc((size_t)CPU_COUNT(&allowed), sizeof *cores);
    if (!cores)
        return NULL;
    const int count = is_flat() ? list_processors(&allowed, cores) : list_cores(&allowed, cores);
    cpu_set_t *shares = count < ranks ? NULL : calloc((size_t)ranks, sizeof *shares);
    for (int core = 0; shares && core < count; core++) {
        cpu_set_t *share = &shares[core * ranks / count];
        CPU_OR(share, share, &cores[core]);
    }
    free(cores);
    return shares;
}
