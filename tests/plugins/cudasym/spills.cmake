# cmake -DLOG=kernels.log -DARCHITECTURES=80,90 -P spills.cmake
# Fails unless the assembler's log and those beside it have all 20 kernels for each architecture,
# with no register spilt and nothing else on a stack.

get_filename_component(folder ${LOG} DIRECTORY)
file(GLOB paths ${folder}/*.log)
foreach(path IN LISTS paths)
  file(READ ${path} part)
  string(APPEND log "${part}")
endforeach()
string(REPLACE "," ";" architectures "${ARCHITECTURES}")
foreach(architecture IN LISTS architectures)
  string(REGEX MATCHALL "entry function 'ferry_[A-Za-z_]+' for 'sm_${architecture}'" found "${log}")
  list(LENGTH found count)
  if(NOT count EQUAL 20)
    message(FATAL_ERROR "${count} kernels were assembled for sm_${architecture}, not 20")
  endif()
endforeach()

string(REGEX MATCHALL "[^\n]*\n[^\n]* bytes spill stores[^\n]*" reports "${log}")
if(NOT reports)
  message(FATAL_ERROR "${LOG} says nothing of spills")
endif()
foreach(report IN LISTS reports)
  if(NOT report MATCHES " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads")
    message(FATAL_ERROR "a kernel uses local memory:\n${report}")
  endif()
endforeach()
