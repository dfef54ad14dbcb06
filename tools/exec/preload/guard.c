/* The preloaded library that stands in front of MPI_Init, and ends a program that would not run on
 * Ferry's MPI library. It needs libc alone, and does nothing in a program that never starts MPI. */
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* PMPI_Init is what Fortran's bindings call. PMPI_Init_thread is left out, since the mpi plugin
 * knows a real MPI by it. */
#pragma GCC visibility push(default)
int MPI_Init(int *argc, char ***argv);
int PMPI_Init(int *argc, char ***argv);
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided);
#pragma GCC visibility pop

typedef struct {
    const char *other_abi; /* the path of Open MPI, or of an MPI with the standard's ABI */
    bool has_plugin;       /* which loads such a library for Ferry's own use */
} loaded;

static int note_library(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)size;
    loaded *const found = arg;
    const char *const name = basename(object->dlpi_name);
    found->has_plugin |= strcmp(name, "libferry-mpi.so") == 0;
    if (fnmatch("libmpi*.so.[2-9]0*", name, 0) == 0 || fnmatch("libmpi_abi*", name, 0) == 0)
        found->other_abi = object->dlpi_name;
    return 0;
}

static const char *library_with(const char *symbol)
{
    Dl_info library;
    return dladdr(dlsym(RTLD_NEXT, symbol), &library) ? library.dli_fname : "";
}

/* Copies the address of the function that the program would have called, if that leads to Ferry. */
static void find_next(const char *name, void *function)
{
    loaded found = {0};
    (void)dl_iterate_phdr(note_library, &found);
    const char *const used =
        found.other_abi && !found.has_plugin ? found.other_abi : library_with("PMPI_Initialized");
    if (strcmp(used, library_with("ferry_mpi_library")) != 0) {
        (void)fprintf(stderr,
                      "ferry: %s uses the MPI library %s, which Ferry cannot stand in for. Use its "
                      "build for MPICH (libmpi.so.12 or libmpich.so.12), or build it with "
                      "ferry-mpicc\n",
                      program_invocation_name, used);
        exit(EXIT_FAILURE);
    }
    const void *const next = dlsym(RTLD_NEXT, name);
    memcpy(function, (const void *)&next, sizeof next);
}

int MPI_Init(int *argc, char ***argv)
{
    __typeof__(MPI_Init) *next = NULL;
    find_next("MPI_Init", (void *)&next);
    return next(argc, argv);
}

int PMPI_Init(int *argc, char ***argv)
{
    __typeof__(PMPI_Init) *next = NULL;
    find_next("PMPI_Init", (void *)&next);
    return next(argc, argv);
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    __typeof__(MPI_Init_thread) *next = NULL;
    find_next("MPI_Init_thread", (void *)&next);
    return next(argc, argv, required, provided);
}
