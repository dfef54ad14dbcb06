/* What the calls that read and write have in common. */
#ifndef MPI_FILES_ACCESS_H
#define MPI_FILES_ACCESS_H

#include "files/file.h"

/* Where the access begins, and whether all ranks make the call. */
typedef enum {
    AT_OFFSET,
    AT_POINTER,
    AT_SHARED_POINTER,
    ALL_AT_OFFSET,
    ALL_AT_POINTER,
    ALL_IN_ORDER
} access_kind;

typedef struct {
    direction way; /* PACK is a write */
    access_kind kind;
    MPI_Offset offset;
    const void *buffer;
    MPI_Count count;
    MPI_Datatype datatype;
} access_call;

int access_run(MPI_File handle, access_call call, MPI_Status *status);
int access_start(MPI_File handle, access_call call, MPI_Request *request);
/* The first half of a split collective. */
int access_begin(MPI_File handle, access_call call);

#endif
