# scripts/race compiles the race itself, once for each contestant and all alike. Here it is compiled
# for the sake of the warnings.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(race OBJECT ${sources})
target_link_libraries(race PRIVATE ferry)
target_compile_definitions(race PRIVATE HAS_ferry_alloc HAS_ferry_comm_create HAS_ferry_flush)
ferry_strict(race)
add_library(race-mpi OBJECT ${sources})
target_link_libraries(race-mpi PRIVATE Ferry::mpi)
target_compile_definitions(race-mpi PRIVATE RACE_MPI HAS_MPI_Type_create_subarray HAS_MPI_Send_init
                                            HAS_MPI_Comm_create_group HAS_MPI_Allreduce_init
                                            HAS_MPI_Win_allocate)
ferry_strict(race-mpi)

add_custom_target(race-needs)
foreach(needed ferry-command ferry-mpiexec ferrympi ferrympi-mpich ferry-inmem ferry-ucx ferry-pmix
               ferry-mpi ferry-mpi-openmpi ferry-mpi-mpich)
  if(TARGET ${needed})
    add_dependencies(race-needs ${needed})
  endif()
endforeach()
