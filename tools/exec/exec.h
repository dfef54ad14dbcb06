/* Turns this process into a rank's program, which may have to load Ferry's MPI library. */
#ifndef TOOLS_EXEC_EXEC_H
#define TOOLS_EXEC_EXEC_H

#include <stdbool.h>
#include <stddef.h>

/* As shells give them. */
enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

typedef struct {
    char **command;     /* ends with NULL */
    const char *folder; /* to start in, or NULL */
    char **variables;   /* each is NAME=VALUE */
    size_t variable_count;
    bool loads_mpi; /* Ferry's MPI library takes the place of MPICH's */
} program;

/* Sets the folder and the variables. False, with errno set, if it cannot. */
bool program_prepare(const program *wanted);
/* Returns only if it fails, with errno set. */
void program_execute(const program *wanted);
/* Says why either has failed with this errno, and returns the exit status. */
int program_explain(const program *wanted, int cause);

#endif
