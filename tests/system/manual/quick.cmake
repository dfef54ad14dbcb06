# The builds that the manual starts from a bare checkout leave the slow parts out.
foreach(part MPI UCX PMIX CUDA)
  set(FERRY_WITH_${part} OFF CACHE STRING "")
endforeach()
