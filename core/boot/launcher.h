/* What launchers announce in the environment. */
#ifndef BOOT_LAUNCHER_H
#define BOOT_LAUNCHER_H

#include <ferry/ferry.h>

/* An inner launcher hides the outer one that started it, so the likelier inner ones come first. */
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
    int local_rank; /* or -1 */
} announcement;

/* With no launcher it gives one rank. */
ferry_status launcher_announcement(announcement *ranks);

/* Whether srun itself started the ranks, with any of its interfaces. */
bool launcher_is_srun(const announcement *ranks);

/* The variable's value; NULL if it is unset or empty. */
const char *launcher_variable(const char *name);

/* Reads a variable that must hold a whole number from `least` to `most`. */
ferry_status launcher_number(const char *name, int least, int most, int *number);

/* The same for any text. */
bool launcher_parse_number(const char *digits, int least, int most, int *number);

/* Whether the variable holds just this number. */
bool launcher_says(const char *name, int expected);

/* The first host of a list such as "rack[1-2]n[07-09,12],login". False if the list is malformed or
 * the name does not fit. */
bool slurm_first_host(const char *hosts, char *name, size_t capacity);

#endif
