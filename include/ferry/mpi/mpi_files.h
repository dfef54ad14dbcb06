/* The calls for files, but for those in mpi_counted.h. Include <mpi.h>. */

#define MPIO_INCLUDE
#define MPIO_Request MPI_Request
#define MPIO_Test MPI_Test
#define MPIO_Wait MPI_Wait

typedef void MPI_File_errhandler_function(MPI_File *fh, int *errorcode, ...);
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef int MPI_Datarep_extent_function(MPI_Datatype datatype, MPI_Aint *extent, void *extra_state);
typedef int MPI_Datarep_conversion_function(void *userbuf, MPI_Datatype datatype, int count,
                                            void *filebuf, MPI_Offset position, void *extra_state);
typedef int MPI_Datarep_conversion_function_c(void *userbuf, MPI_Datatype datatype, MPI_Count count,
                                              void *filebuf, MPI_Offset position,
                                              void *extra_state);

#define MPI_CONVERSION_FN_NULL ((MPI_Datarep_conversion_function *)0)
#define MPI_CONVERSION_FN_NULL_C ((MPI_Datarep_conversion_function_c *)0)

FERRY_MPI_(int, File_open, MPI_Comm comm, const char *filename, int amode, MPI_Info info,
           MPI_File *fh);
FERRY_MPI_(int, File_close, MPI_File *fh);
FERRY_MPI_(int, File_delete, const char *filename, MPI_Info info);
FERRY_MPI_(int, File_set_size, MPI_File fh, MPI_Offset size);
FERRY_MPI_(int, File_preallocate, MPI_File fh, MPI_Offset size);
FERRY_MPI_(int, File_get_size, MPI_File fh, MPI_Offset *size);
FERRY_MPI_(int, File_get_group, MPI_File fh, MPI_Group *group);
FERRY_MPI_(int, File_get_amode, MPI_File fh, int *amode);
FERRY_MPI_(int, File_set_info, MPI_File fh, MPI_Info info);
FERRY_MPI_(int, File_get_info, MPI_File fh, MPI_Info *info_used);

FERRY_MPI_(int, File_set_view, MPI_File fh, MPI_Offset disp, MPI_Datatype etype,
           MPI_Datatype filetype, const char *datarep, MPI_Info info);
FERRY_MPI_(int, File_get_view, MPI_File fh, MPI_Offset *disp, MPI_Datatype *etype,
           MPI_Datatype *filetype, char *datarep);
FERRY_MPI_(int, Register_datarep, const char *datarep,
           MPI_Datarep_conversion_function *read_conversion_fn,
           MPI_Datarep_conversion_function *write_conversion_fn,
           MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state);
FERRY_MPI_(int, Register_datarep_c, const char *datarep,
           MPI_Datarep_conversion_function_c *read_conversion_fn,
           MPI_Datarep_conversion_function_c *write_conversion_fn,
           MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state);

FERRY_MPI_(int, File_seek, MPI_File fh, MPI_Offset offset, int whence);
FERRY_MPI_(int, File_seek_shared, MPI_File fh, MPI_Offset offset, int whence);
FERRY_MPI_(int, File_get_position, MPI_File fh, MPI_Offset *offset);
FERRY_MPI_(int, File_get_position_shared, MPI_File fh, MPI_Offset *offset);
FERRY_MPI_(int, File_get_byte_offset, MPI_File fh, MPI_Offset offset, MPI_Offset *disp);

FERRY_MPI_(int, File_read_all_end, MPI_File fh, void *buf, MPI_Status *status);
FERRY_MPI_(int, File_read_at_all_end, MPI_File fh, void *buf, MPI_Status *status);
FERRY_MPI_(int, File_read_ordered_end, MPI_File fh, void *buf, MPI_Status *status);
FERRY_MPI_(int, File_write_all_end, MPI_File fh, const void *buf, MPI_Status *status);
FERRY_MPI_(int, File_write_at_all_end, MPI_File fh, const void *buf, MPI_Status *status);
FERRY_MPI_(int, File_write_ordered_end, MPI_File fh, const void *buf, MPI_Status *status);

FERRY_MPI_(int, File_set_atomicity, MPI_File fh, int flag);
FERRY_MPI_(int, File_get_atomicity, MPI_File fh, int *flag);
FERRY_MPI_(int, File_sync, MPI_File fh);

FERRY_MPI_(int, File_create_errhandler, MPI_File_errhandler_function *function,
           MPI_Errhandler *errhandler);
FERRY_MPI_(int, File_set_errhandler, MPI_File fh, MPI_Errhandler errhandler);
FERRY_MPI_(int, File_get_errhandler, MPI_File fh, MPI_Errhandler *errhandler);
FERRY_MPI_(int, File_call_errhandler, MPI_File fh, int errorcode);

FERRY_MPI_(MPI_Fint, File_c2f, MPI_File handle);
FERRY_MPI_(MPI_File, File_f2c, MPI_Fint handle);
