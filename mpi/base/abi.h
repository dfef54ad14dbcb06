/* What the library knows of how MPICH's ABI encodes things, beyond the values in mpi_values.h. */
#ifndef MPI_BASE_ABI_H
#define MPI_BASE_ABI_H

#include <mpi.h>

#include <stdbool.h>

/* For what lies on the path of a call. Compilers take `inline` as a hint, and a function that they
 * leave apart gets its structs by a copy that stalls for longer than the whole layer takes. */
#ifdef __SANITIZE_ADDRESS__ /* whose checks, copied so often, take long to compile */
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

/* No predefined or null handle has both of these bits, so the library's own handles have them. */
#define ABI_OWN_HANDLE 0xc0000000U

/* A number below the limit for any handle, which differs among the predefined ones. */
enum { ABI_TYPE_NUMBERS = 128, ABI_OP_NUMBERS = MPI_NO_OP - MPI_MAX + 1 };
#define ABI_TYPE_NUMBER(handle) \
    (((unsigned)(handle) + ((unsigned)(handle) >> 31) * 96) % ABI_TYPE_NUMBERS)
/* At the limit or above for an operation that is not predefined. */
#define ABI_OP_NUMBER(handle) ((unsigned)(handle) - (unsigned)MPI_MAX)

/* Error classes of MPI 4.1 and 5.0, which programs built for a newer MPICH ask about. */
enum { ABI_ERR_ERRHANDLER = 80, ABI_ERR_ABI = 81 };

/* Fortran's MPI_TAG_UB and its kin follow C's. */
#define ABI_C_KEYVAL(fortrans) ((int)((unsigned)(fortrans)-1))

INLINE bool status_is_ignored(const MPI_Status *status)
{
    return status == MPI_STATUS_IGNORE || !status;
}

INLINE size_t status_bytes(const MPI_Status *status)
{
    return (size_t)((unsigned)status->count_hi_and_cancelled >> 1) << 32 |
           (unsigned)status->count_lo;
}

INLINE bool status_is_cancelled(const MPI_Status *status)
{
    return status->count_hi_and_cancelled & 1;
}

INLINE void status_set_length(MPI_Status *status, size_t bytes, bool cancelled)
{
    status->count_lo = (int)(unsigned)bytes;
    status->count_hi_and_cancelled = (int)((unsigned)(bytes >> 32) << 1 | cancelled);
}

#endif
