# libferry-mpi.so, which chooses, and a build mpi-KIND.so for each MPI. This folder is also a
# project of its own, which needs only an installed Ferry's headers: see docs/mpi.md.

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.18)
  project(FerryMpi LANGUAGES C)
  include(Alone.cmake)
endif()

include(FindLibraries.cmake)
if(NOT FERRY_MPI_KINDS)
  ferry_missing(MPI "an MPI's mpicc")
  return()
endif()

ferry_add_plugin(mpi chooser.c launcher.c settings.c)
target_link_libraries(ferry-mpi PRIVATE ${CMAKE_DL_LIBS})

foreach(kind IN LISTS FERRY_MPI_KINDS)
  ferry_add_plugin(mpi-${kind} entry_barrier.c collectives.c payloads.c boot.c finalize.c epochs.c inbox.c
                   launcher.c library.c matching.c instance.c requests.c plugin.c receive.c
                   runs.c send.c settings.c rma.c)
  target_link_libraries(ferry-mpi-${kind} PRIVATE mpi-library-${kind} Threads::Threads)
  # Not libferry-*.so: whoever lists the plugins would load every MPI into one process.
  set_target_properties(ferry-mpi-${kind} PROPERTIES PREFIX "" OUTPUT_NAME mpi-${kind})
  ferry_optimize_whole(ferry-mpi-${kind})
  ferry_mpi_link_launcher(${kind})
  add_dependencies(ferry-mpi ferry-mpi-${kind})
endforeach()
