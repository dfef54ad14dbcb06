# `run` compiles the race of files for MPICH. Here it is compiled for the sake of the warnings.

add_library(files-strided OBJECT strided.c)
target_link_libraries(files-strided PRIVATE Ferry::mpi)
ferry_strict(files-strided)
