# Programs written against mpi.h: on Ferry, and beside a real MPI for comparison.

function(compat_program name)
  add_executable(compat-${name} ${ARGN})
  target_link_libraries(compat-${name} PRIVATE Ferry::mpi Threads::Threads m)
endfunction()

# compat_test(NAME [LABELS ...] COMMAND ...). Jobs stay on loopback.
function(compat_test name)
  ferry_add_test(compat.${name} TIMEOUT 90 ${ARGN} ENVIRONMENT
    UCX_NET_DEVICES=lo UCX_TLS=sm,self,tcp OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1)
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(bin ${PROJECT_BINARY_DIR}/bin)
file(GLOB standard CONFIGURE_DEPENDS standard/*.c)
compat_program(standard ${standard})
compat_program(corners corners.c)
compat_program(endings endings.c)
compat_program(leaving leaving.c)
compat_program(wide wide.c)
set_target_properties(compat-endings PROPERTIES ENABLE_EXPORTS ON)

set(ours $<TARGET_FILE:compat-standard>)
compat_test(alone LABELS asan COMMAND ${ours})
compat_test(standard LABELS asan COMMAND ${bin}/ferry-mpiexec -n 5 ${ours})
compat_test(threads LABELS asan tsan COMMAND ${bin}/ferry-mpiexec -n 2 ${ours} threads)
compat_test(corners LABELS asan tsan COMMAND ${bin}/ferry-mpiexec -n 3 $<TARGET_FILE:compat-corners>)
compat_test(wide LABELS asan COMMAND ${bin}/ferry-mpiexec -n 65 $<TARGET_FILE:compat-wide>)

# Two simulated hosts, whose collectives run in two levels.
foreach(program standard corners leaving)
  compat_test(hosts.${program} LABELS asan
              COMMAND ${bin}/ferry-mpiexec -n 5 --backend inmem,socket sh -c
                      "FERRY_HOST=host$((FERRY_RANK % 2)) exec \"$0\"" $<TARGET_FILE:compat-${program}>)
endforeach()

set(backends inmem)
foreach(backend ucx mpi)
  if(TARGET ferry-${backend})
    list(APPEND backends ${backend})
  endif()
endforeach()
foreach(backend IN LISTS backends)
  compat_test(endings.${backend}
              COMMAND ${here}/endings.sh ${bin}/ferry-mpiexec $<TARGET_FILE:compat-endings> ${backend})
  compat_test(leaving.${backend}
              COMMAND ${bin}/ferry-mpiexec -n 3 --backend ${backend} $<TARGET_FILE:compat-leaving>)
endforeach()

# What the wrappers build has no sanitizer's runtime.
if(NOT FERRY_SANITIZE)
  compat_test(wrappers COMMAND ${here}/wrappers.sh ${PROJECT_BINARY_DIR} ${CMAKE_COMMAND})
endif()

if(NOT TARGET mpi-library-openmpi)
  if("$ENV{CI}" AND FERRY_WITH_MPI STREQUAL "ON")
    message(FATAL_ERROR "Open MPI was not found, and the mpi.h layer is compared with it")
  endif()
  return()
endif()
get_property(mpirun GLOBAL PROPERTY FERRY_MPI_LAUNCHER_openmpi)

add_executable(compat-standard-openmpi ${standard})
target_link_libraries(compat-standard-openmpi PRIVATE mpi-library-openmpi Threads::Threads m)
set(compare ${here}/compare.sh ${bin} ${mpirun} $<TARGET_FILE:compat-standard-openmpi> ${ours})
list(JOIN backends " " all)
compat_test(compare.1 COMMAND ${compare} 1 alone)
compat_test(compare.2 COMMAND ${compare} 2 ${all})
compat_test(compare.3.threads COMMAND ${compare} 3 ${all} threads)
compat_test(compare.4 COMMAND ${compare} 4 ${all})
