/* What the chooser and every build both know: the settings, the launcher and what is loaded. */
#ifndef MPI_ENVIRONMENT_H
#define MPI_ENVIRONMENT_H

#include <ferry/plugin.h>

enum {
    SETTING_LIBRARY,
    SETTING_CHECK_LAUNCHER,
    SETTING_BLOCKING,
    SETTING_EAGER_LIMIT,
    SETTING_SLICES,
    SETTING_EXIT_TIMEOUT,
    SETTING_COUNT
};

extern const ferry_setting declarations[SETTING_COUNT];

/* The launcher as MPI will see it. ferry_launcher_ranks() gives no kind, and prefers a `ferry run`
 * in between, of which MPI knows nothing. */
typedef enum {
    LAUNCHER_NONE,
    LAUNCHER_OPEN_MPI_4, /* or older */
    LAUNCHER_OPEN_MPI_5, /* or newer */
    LAUNCHER_PMI,        /* hydra, or srun --mpi=pmi2 */
    LAUNCHER_PMIX,       /* srun --mpi=pmix */
    LAUNCHER_PLAIN_SRUN  /* srun --mpi=none, which starts no MPI */
} launcher_kind;

typedef struct {
    launcher_kind kind;
    const char *name; /* for messages */
    int rank, size;   /* -1 where it does not say */
} launcher;

launcher launcher_find(void);

/* Whether it speaks PMI and has started ranks on several hosts. All ranks get the same answer. */
bool launcher_is_pmi_across_hosts(void);

/* Whether the launcher's connection has had a client in this process, and will take no other. */
bool launcher_is_taken(void);

/* The file of the MPI that dlsym() finds in `scope`; NULL if there is none, or if it is Ferry's own
 * MPI library, which has the names and sonames of MPICH. */
const char *real_mpi_among(void *scope);

#endif
