/* load-mpi LIBRARY: opens a library privately, as Python does. It runs the library's main(), or
 * else starts MPI through the library's handle. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    void *const library = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library)
        return fprintf(stderr, "%s\n", dlerror());
    const void *found = dlsym(library, "main");
    if (found) {
        int (*run)(void) = NULL;
        memcpy((void *)&run, (const void *)&found, sizeof run);
        return run();
    }
    int (*init)(int *, char ***) = NULL;
    found = dlsym(library, "MPI_Init");
    memcpy((void *)&init, (const void *)&found, sizeof init);
    return init(NULL, NULL) || puts(dlsym(library, "ferry_mpi_library") ? "Ferry" : "other") < 0;
}
