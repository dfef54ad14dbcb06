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

ferry_add_plugin(mpi chooser.c environment.c)
target_link_libraries(ferry-mpi PRIVATE ${CMAKE_DL_LIBS})

foreach(kind IN LISTS FERRY_MPI_KINDS)
  ferry_add_plugin(mpi-${kind} boot.c collectives.c entry_barrier.c environment.c finalize.c
                   library.c payloads.c plugin.c progress.c receive.c requests.c rma.c send.c
                   shared.c)
  # The build finds MPI's functions by dlsym(), so the linker sees no need for the library.
  get_property(library GLOBAL PROPERTY FERRY_MPI_LIBRARY_${kind})
  target_compile_definitions(ferry-mpi-${kind} PRIVATE REAL_MPI_PATH="${library}")
  target_link_libraries(ferry-mpi-${kind} PRIVATE mpi-library-${kind} Threads::Threads
                                                  ${CMAKE_DL_LIBS})
  target_link_options(ferry-mpi-${kind} PRIVATE LINKER:--no-as-needed)
  # Not libferry-*.so: whoever lists the plugins would load every MPI into one process.
  set_target_properties(ferry-mpi-${kind} PROPERTIES PREFIX "" OUTPUT_NAME mpi-${kind})
  ferry_optimize_whole(ferry-mpi-${kind})
  ferry_mpi_link_launcher(${kind})
  add_dependencies(ferry-mpi ferry-mpi-${kind})
endforeach()
