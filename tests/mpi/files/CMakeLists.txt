# MPI's files.

libmpi_program(files access.c errors.c file_systems.c main.c representations.c)
libmpi_program(random_views random_views.c)

set(files $<TARGET_FILE:libmpi-files>)
foreach(backend IN LISTS backends)
  set(labels)
  if(backend STREQUAL inmem)
    set(labels LABELS asan tsan)
  endif()
  libmpi_test(files.${backend} ${labels} COMMAND ${bin}/ferry-mpiexec -n 3 --backend ${backend} ${files})
endforeach()
libmpi_test(files.progress_thread COMMAND env FERRY_PROGRESS=thread ${bin}/ferry-mpiexec -n 2 ${files})
libmpi_test(files.hosts COMMAND ${bin}/ferry-mpiexec -n 4 --backend inmem,socket sh -c
                                "FERRY_HOST=host$((FERRY_RANK % 2)) exec \"$0\"" ${files})
libmpi_test(files.file_systems LABELS asan
            COMMAND ${here}/files/small_disk.sh ${bin}/ferry-mpiexec -n 3 ${files})
libmpi_test(files.random_views LABELS asan
            COMMAND ${bin}/ferry-mpiexec -n 3 $<TARGET_FILE:libmpi-random_views> 72)
# Not every rank is an aggregator.
libmpi_test(files.wide COMMAND ${bin}/ferry-mpiexec -n 35 $<TARGET_FILE:libmpi-random_views> 6)

# One binary, built for MPICH, makes the same files on both libraries.
if(TARGET mpi-library-mpich AND NOT FERRY_SANITIZE)
  get_property(mpirun GLOBAL PROPERTY FERRY_MPI_LAUNCHER_mpich)
  add_executable(libmpi-random_views-mpich random_views.c)
  target_link_libraries(libmpi-random_views-mpich PRIVATE mpi-library-mpich harness)
  set(prebuilt $<TARGET_FILE:libmpi-random_views-mpich>)
  libmpi_test(compare.random_views
              COMMAND ${here}/compare.sh ${bin} ${mpirun} ${prebuilt} ${prebuilt} 2 inmem 72)
endif()
