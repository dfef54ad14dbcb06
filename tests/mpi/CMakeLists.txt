# Programs written against mpi.h: on Ferry, and beside a real MPI for comparison.

function(libmpi_program name)
  add_executable(libmpi-${name} ${ARGN})
  target_link_libraries(libmpi-${name} PRIVATE Ferry::mpi harness m)
endfunction()

# libmpi_test(NAME [LABELS ...] COMMAND ...). Jobs stay on loopback.
function(libmpi_test name)
  ferry_add_test(libmpi.${name} TIMEOUT 90 ${ARGN} ENVIRONMENT
    UCX_NET_DEVICES=lo UCX_TLS=sm,self,tcp OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1)
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(bin ${PROJECT_BINARY_DIR}/bin)
file(GLOB standard CONFIGURE_DEPENDS standard/*.c)
libmpi_program(standard ${standard})
foreach(program chapters corners endings leaving memcheck pipelines random_types wide)
  libmpi_program(${program} ${program}.c)
endforeach()
set_target_properties(libmpi-endings PROPERTIES ENABLE_EXPORTS ON)

set(ours $<TARGET_FILE:libmpi-standard>)
libmpi_test(alone LABELS asan COMMAND ${ours})
libmpi_test(standard LABELS asan COMMAND ${bin}/ferry-mpiexec -n 5 ${ours})
libmpi_test(threads LABELS asan tsan COMMAND ${bin}/ferry-mpiexec -n 2 ${ours} threads)
libmpi_test(corners LABELS asan tsan COMMAND ${bin}/ferry-mpiexec -n 3 $<TARGET_FILE:libmpi-corners>)
libmpi_test(chapters LABELS asan tsan COMMAND ${bin}/ferry-mpiexec -n 3 $<TARGET_FILE:libmpi-chapters>)
libmpi_test(random_types LABELS asan COMMAND ${bin}/ferry-mpiexec -n 2 $<TARGET_FILE:libmpi-random_types> 400)
set(pipelines $<TARGET_FILE:libmpi-pipelines>)
libmpi_test(pipelines.threads LABELS asan tsan COMMAND ${bin}/ferry-mpiexec -n 2 ${pipelines} threads)
libmpi_test(pipelines.progress_thread LABELS asan
            COMMAND env FERRY_PROGRESS=thread ${bin}/ferry-mpiexec -n 2 ${pipelines})
libmpi_test(wide LABELS asan COMMAND ${bin}/ferry-mpiexec -n 65 $<TARGET_FILE:libmpi-wide>)

# Two simulated hosts, whose collectives run in two levels.
foreach(program standard chapters corners leaving)
  libmpi_test(hosts.${program} LABELS asan
              COMMAND ${bin}/ferry-mpiexec -n 5 --backend inmem,socket sh -c
                      "FERRY_HOST=host$((FERRY_RANK % 2)) exec \"$0\"" $<TARGET_FILE:libmpi-${program}>)
endforeach()

set(backends inmem)
foreach(backend ucx mpi)
  if(TARGET ferry-${backend})
    list(APPEND backends ${backend})
  endif()
endforeach()
foreach(backend IN LISTS backends)
  libmpi_test(endings.${backend}
              COMMAND ${here}/endings.sh ${bin}/ferry-mpiexec $<TARGET_FILE:libmpi-endings> ${backend})
  libmpi_test(pipelines.${backend} COMMAND ${bin}/ferry-mpiexec -n 2 --backend ${backend} ${pipelines})
  libmpi_test(leaving.${backend}
              COMMAND ${bin}/ferry-mpiexec -n 3 --backend ${backend} $<TARGET_FILE:libmpi-leaving>)
endforeach()

add_subdirectory(files)
add_subdirectory(rma)

if(EXISTS ${here}/outside_suites/CMakeLists.txt)
  add_subdirectory(outside_suites)
endif()

# What the wrappers build has no sanitizer's runtime.
if(NOT FERRY_SANITIZE)
  libmpi_test(wrappers COMMAND ${here}/wrappers.sh ${PROJECT_BINARY_DIR} ${CMAKE_COMMAND})
  libmpi_test(fortran COMMAND ${here}/fortran.sh ${bin})
  libmpi_test(memcheck COMMAND ${here}/memcheck.sh ${bin} $<TARGET_FILE:libmpi-memcheck>)
endif()

if(NOT TARGET mpi-library-openmpi OR NOT TARGET mpi-library-mpich)
  if("$ENV{CI}" AND FERRY_WITH_MPI STREQUAL "ON")
    message(FATAL_ERROR "Ferry's MPI library is compared with Open MPI and MPICH, but one was not found")
  endif()
  return()
endif()

get_property(mpirun GLOBAL PROPERTY FERRY_MPI_LAUNCHER_openmpi)
add_executable(libmpi-standard-openmpi ${standard})
target_link_libraries(libmpi-standard-openmpi PRIVATE mpi-library-openmpi Threads::Threads m)
set(compare ${here}/compare.sh ${bin} ${mpirun} $<TARGET_FILE:libmpi-standard-openmpi> ${ours})
list(JOIN backends " " all)
libmpi_test(compare.1 COMMAND ${compare} 1 alone)
libmpi_test(compare.2 COMMAND ${compare} 2 ${all})
libmpi_test(compare.3.threads COMMAND ${compare} 3 ${all} threads)
libmpi_test(compare.4 COMMAND ${compare} 4 ${all})

if(FERRY_SANITIZE)
  return()
endif()
get_property(mpirun GLOBAL PROPERTY FERRY_MPI_LAUNCHER_mpich)
get_property(mpicc GLOBAL PROPERTY FERRY_MPI_WRAPPER_mpich)
libmpi_test(values COMMAND ${here}/values.sh ${PROJECT_SOURCE_DIR}/include/ferry/mpi ${mpicc})

# One binary, built for MPICH, runs on both libraries.
add_executable(libmpi-random_types-mpich random_types.c)
target_link_libraries(libmpi-random_types-mpich PRIVATE mpi-library-mpich harness)
set(prebuilt $<TARGET_FILE:libmpi-random_types-mpich>)
libmpi_test(compare.random_types COMMAND ${here}/compare.sh ${bin} ${mpirun} ${prebuilt} ${prebuilt} 1 inmem 2000)
