# What the mpi plugin adds to each MPI that it was built for.

get_property(kinds GLOBAL PROPERTY FERRY_MPI_KINDS)
foreach(kind IN LISTS kinds)
  add_executable(mpi-overhead-${kind} overhead.c)
  target_link_libraries(mpi-overhead-${kind} PRIVATE ferry mpi-library-${kind} m)
  add_dependencies(mpi-overhead-${kind} ferry-mpi)
endforeach()
