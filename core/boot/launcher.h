/* What launchers announce in the environment. */
#ifndef BOOT_LAUNCHER_H
#define BOOT_LAUNCHER_H

#include <ferry/ferry.h>

#include <stdio.h>
#include <sys/types.h>

/* Where several announce the same rank and size at once, the first of them counts. */
typedef enum {
    LAUNCHER_FERRY, /* `ferry run`, or whoever sets FERRY_RANK and FERRY_SIZE */
    LAUNCHER_TORCHRUN,
    LAUNCHER_OPEN_MPI,
    LAUNCHER_PMI,
    LAUNCHER_SLURM,
    LAUNCHER_NONE
} launcher;

typedef struct {
    launcher by;
    const char *size_variable; /* for messages */
    int rank, size;
    int local_rank;       /* or -1 */
    bool is_inside_ferry; /* FERRY_RANK is set, but for an outer job */
    uint64_t job;         /* a hash of all that the launcher calls the job on every rank */
} announcement;

/* Reads what the nearest launcher has announced. With no launcher it gives one rank. */
ferry_status launcher_announcement(announcement *ranks);

/* Whether srun itself started the ranks, with any of its interfaces. */
bool launcher_is_srun(const announcement *ranks);

/* The variable's value; NULL if it is unset or empty. */
const char *launcher_variable(const char *name);

/* The same, but NULL too if the variable is an outer launcher's. */
const char *launcher_own_variable(const announcement *ranks, const char *name);

/* Reads a variable that must hold a whole number from `least` to `most`. */
ferry_status launcher_number(const char *name, int least, int most, int *number);

/* The same for any text. */
bool launcher_parse_number(const char *digits, int least, int most, int *number);

/* Whether the variable holds just this number. */
bool launcher_says(const char *name, int expected);

/* ---- slurm.c ---- */

/* The first host of a list such as "rack[1-2]n[07-09,12],login". False if the list is malformed or
 * the name does not fit. */
bool slurm_first_host(const char *hosts, char *name, size_t capacity);

/* ---- ancestors.c ---- */

/* All zeros stand for this process. */
typedef struct {
    pid_t pid, parent;
    bool is_slurm_step; /* it is the daemon that starts srun's tasks */
    FILE *variables;
} ancestor;

/* Steps to the next process above whose variables are known, past those of other users and those
 * that have overwritten them. False at the top. */
bool ancestor_next(ancestor *process);
/* Whether this process has the variable, and that one was started with the same value. */
bool ancestor_shares(const ancestor *process, const char *name);
void ancestor_close(ancestor *process);

#endif
