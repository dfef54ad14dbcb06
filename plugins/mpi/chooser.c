/* The plugin called `mpi`. MPI libraries share no ABI, so this links none of them: it only names
 * the build, beside it, for the MPI that the program has loaded or that the launcher belongs to. */
#include "environment.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* In the order of the choices of mpi.library. */
typedef enum { BUILD_ANY, BUILD_OPEN_MPI, BUILD_MPICH, BUILD_ABI, BUILD_COUNT } build;

static const char *const files[BUILD_COUNT] = {[BUILD_OPEN_MPI] = "mpi-openmpi.so",
                                               [BUILD_MPICH] = "mpi-mpich.so",
                                               [BUILD_ABI] = "mpi-abi.so"};

static build build_in(void *scope)
{
    const char *library = real_mpi_among(scope);
    if (!library)
        return BUILD_ANY;
    if (strstr(library, "libmpi_abi"))
        return BUILD_ABI;
    return dlsym(scope, "ompi_mpi_comm_world") ? BUILD_OPEN_MPI : BUILD_MPICH;
}

typedef struct {
    int skip;
    char path[PATH_MAX];
} library_search;

static int find_library(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)size;
    library_search *search = arg;
    const char *name = strrchr(object->dlpi_name, '/');
    if (!name || strncmp(name, "/libmpi", strlen("/libmpi")) != 0 || search->skip-- > 0)
        return 0;
    (void)snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

/* An MPI may be linked to the program, or loaded privately, as by Python or an earlier world. */
static build build_of_process(void)
{
    build found = build_in(RTLD_DEFAULT);
    for (int skip = 0; found == BUILD_ANY; skip++) {
        library_search search = {.skip = skip};
        if (!dl_iterate_phdr(find_library, &search))
            break;
        void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (library) {
            found = build_in(library);
            dlclose(library);
        }
    }
    return found;
}

static bool is_installed(build which)
{
    char path[PATH_MAX];
    Dl_info self;
    const char *own = dladdr(files, &self) ? self.dli_fname : "";
    const char *slash = strrchr(own, '/');
    (void)snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash - own) + 1 : 0, own, files[which]);
    return access(path, F_OK) == 0;
}

/* The last resort does not suit the launcher, and will say so better than this file could. */
static build build_for_launcher(void)
{
    static const build for_pmi[] = {BUILD_MPICH, BUILD_ABI, BUILD_OPEN_MPI};
    static const build for_others[] = {BUILD_OPEN_MPI, BUILD_ABI, BUILD_MPICH};
    const build *order = launcher_find().kind == LAUNCHER_PMI ? for_pmi : for_others;
    for (int i = 0; i < BUILD_COUNT - 1; i++)
        if (is_installed(order[i]))
            return order[i];
    return order[0];
}

static ferry_status redirect(const ferry_instance *instance, const char **file)
{
    const ferry_value *setting = &instance->settings[SETTING_LIBRARY];
    const build loaded = build_of_process();
    build chosen = (build)setting->number;
    if (chosen == BUILD_ANY)
        chosen = loaded == BUILD_ANY ? build_for_launcher() : loaded;
    else if (loaded != BUILD_ANY && loaded != chosen)
        return instance->core->error(FERRY_ERR_CONFIG,
                                     "mpi.library is %s, but the process has already loaded the "
                                     "MPI that needs %s; set mpi.library = auto",
                                     setting->text, files[loaded]);
    if (!is_installed(chosen))
        return instance->core->error(FERRY_ERR_PLUGIN,
                                     "Ferry was not built for this MPI: there is no %s; build "
                                     "plugins/mpi against it, or use another mpi.library",
                                     files[chosen]);
    *file = files[chosen];
    return FERRY_OK;
}

const ferry_plugin_descriptor ferry_plugin = {
    .abi = FERRY_PLUGIN_ABI,
    .size = sizeof(ferry_plugin_descriptor),
    .name = "mpi",
    .kind = FERRY_PLUGIN_TRANSPORT,
    .setting_count = SETTING_COUNT,
    .settings = declarations,
    .redirect = redirect,
};
