# MPI's one-sided calls.

libmpi_program(rma accesses.c epochs.c errors.c main.c progress.c)

set(rma $<TARGET_FILE:libmpi-rma>)
set(start env FERRY_EARLY_LIMIT=64K FERRY_INMEM_EARLY_LIMIT=64K ${bin}/ferry-mpiexec --bind none)
libmpi_test(rma.inmem LABELS asan tsan COMMAND ${start} -n 4 --backend inmem ${rma} shares)
libmpi_test(rma.progress_thread COMMAND env FERRY_PROGRESS=thread ${start} -n 3 ${rma} shares)
set(on_two_hosts --backend inmem,socket sh -c "FERRY_HOST=host$((FERRY_RANK % 2)) exec \"$@\"" sh)
libmpi_test(rma.hosts LABELS asan COMMAND ${start} -n 3 ${on_two_hosts} ${rma})
libmpi_test(rma.holder_dies.hosts LABELS asan COMMAND ${start} -n 4 ${on_two_hosts} ${rma} holder-dies)
foreach(backend IN LISTS backends)
  if(backend STREQUAL mpi)
    libmpi_test(rma.mpi COMMAND ${start} -n 3 --backend mpi ${rma} shares)
  elseif(NOT backend STREQUAL inmem)
    libmpi_test(rma.${backend} COMMAND ${start} -n 3 --backend ${backend} ${rma})
  endif()
  if(NOT backend STREQUAL mpi) # whose launcher ends the survivors
    libmpi_test(rma.holder_dies.${backend} COMMAND ${start} -n 4 --backend ${backend} ${rma} holder-dies)
  endif()
endforeach()
