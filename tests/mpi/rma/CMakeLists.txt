# MPI's one-sided calls.

libmpi_program(rma accesses.c epochs.c errors.c main.c)

set(rma $<TARGET_FILE:libmpi-rma>)
set(start ${bin}/ferry-mpiexec --bind none)
libmpi_test(rma.inmem LABELS asan tsan COMMAND ${start} -n 4 --backend inmem ${rma} shares)
libmpi_test(rma.progress_thread COMMAND env FERRY_PROGRESS=thread ${start} -n 3 ${rma} shares)
libmpi_test(rma.hosts LABELS asan COMMAND ${start} -n 3 --backend inmem,socket sh -c
                                          "FERRY_HOST=host$((FERRY_RANK % 2)) exec \"$0\"" ${rma})
foreach(backend IN LISTS backends)
  if(NOT backend STREQUAL inmem)
    libmpi_test(rma.${backend} COMMAND ${start} -n 3 --backend ${backend} ${rma})
  endif()
  if(NOT backend STREQUAL mpi) # whose launcher ends the survivors
    libmpi_test(rma.holder_dies.${backend} COMMAND ${start} -n 4 --backend ${backend} ${rma} holder-dies)
  endif()
endforeach()
