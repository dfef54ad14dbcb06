/* Calls that the standard has since renamed. An error names the call of today. */
#include "base/entry.h"

/* ---- MPI 1's --------------------------------------------------------------------------------- */

ENTRY(Keyval_create, MPI_Copy_function *copy_fn, MPI_Delete_function *delete_fn, int *keyval,
      void *extra_state)
{
    return PMPI_Comm_create_keyval(copy_fn, delete_fn, keyval, extra_state);
}

ENTRY(Keyval_free, int *keyval)
{
    return PMPI_Comm_free_keyval(keyval);
}

ENTRY(Attr_put, MPI_Comm comm, int keyval, void *attribute_val)
{
    return PMPI_Comm_set_attr(comm, keyval, attribute_val);
}

ENTRY(Attr_get, MPI_Comm comm, int keyval, void *attribute_val, int *flag)
{
    return PMPI_Comm_get_attr(comm, keyval, attribute_val, flag);
}

ENTRY(Attr_delete, MPI_Comm comm, int keyval)
{
    return PMPI_Comm_delete_attr(comm, keyval);
}

ENTRY(Errhandler_create, MPI_Handler_function *function, MPI_Errhandler *errhandler)
{
    return PMPI_Comm_create_errhandler(function, errhandler);
}

ENTRY(Errhandler_set, MPI_Comm comm, MPI_Errhandler errhandler)
{
    return PMPI_Comm_set_errhandler(comm, errhandler);
}

ENTRY(Errhandler_get, MPI_Comm comm, MPI_Errhandler *errhandler)
{
    return PMPI_Comm_get_errhandler(comm, errhandler);
}

ENTRY(Address, void *location, MPI_Aint *address)
{
    return PMPI_Get_address(location, address);
}

ENTRY(Type_hvector, int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
      MPI_Datatype *newtype)
{
    return PMPI_Type_create_hvector(count, blocklength, stride, oldtype, newtype);
}

ENTRY(Type_hindexed, int count, int blocklengths[], MPI_Aint displacements[], MPI_Datatype oldtype,
      MPI_Datatype *newtype)
{
    return PMPI_Type_create_hindexed(count, blocklengths, displacements, oldtype, newtype);
}

ENTRY(Type_struct, int count, int blocklengths[], MPI_Aint displacements[], MPI_Datatype types[],
      MPI_Datatype *newtype)
{
    return PMPI_Type_create_struct(count, blocklengths, displacements, types, newtype);
}

ENTRY(Type_extent, MPI_Datatype datatype, MPI_Aint *extent)
{
    return PMPI_Type_get_extent(datatype, &(MPI_Aint){0}, extent);
}

ENTRY(Type_lb, MPI_Datatype datatype, MPI_Aint *displacement)
{
    return PMPI_Type_get_extent(datatype, displacement, &(MPI_Aint){0});
}

ENTRY(Type_ub, MPI_Datatype datatype, MPI_Aint *displacement)
{
    MPI_Aint extent = 0;
    TRY(PMPI_Type_get_extent(datatype, displacement, &extent));
    *displacement += extent;
    return MPI_SUCCESS;
}

/* ---- MPI 3's large counts -------------------------------------------------------------------- */

ENTRY(Type_size_x, MPI_Datatype datatype, MPI_Count *size)
{
    return PMPI_Type_size_c(datatype, size);
}

ENTRY(Type_get_extent_x, MPI_Datatype datatype, MPI_Count *lb, MPI_Count *extent)
{
    return PMPI_Type_get_extent_c(datatype, lb, extent);
}

ENTRY(Type_get_true_extent_x, MPI_Datatype datatype, MPI_Count *true_lb, MPI_Count *true_extent)
{
    return PMPI_Type_get_true_extent_c(datatype, true_lb, true_extent);
}

ENTRY(Get_elements_x, const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
    return PMPI_Get_elements_c(status, datatype, count);
}

ENTRY(Status_set_elements_x, MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
    return PMPI_Status_set_elements_c(status, datatype, count);
}
