# The short form of scripts/soak, with three tries at the time limit for a loaded machine.
add_executable(soak soak.c rank.c)
target_link_libraries(soak PRIVATE ferry)

set(apart ${CMAKE_CURRENT_SOURCE_DIR}/apart.sh)
set(soak ${apart} $<TARGET_FILE:soak> $<TARGET_FILE:ferry-command>)
ferry_add_test(soak.inmem COMMAND ${soak} inmem 1 1 30 3)
if(TARGET ferry-ucx)
  ferry_add_test(soak.ucx.shared_memory ENVIRONMENT FERRY_BACKEND=ucx UCX_TLS=sm,self
                 COMMAND ${soak} ucx 1 1 20 3)
  ferry_add_test(soak.ucx.tcp ENVIRONMENT FERRY_BACKEND=inmem,ucx UCX_TLS=tcp,self
                 COMMAND ${soak} ucx 2 21 20 3)
endif()

find_program(PYTHON3 python3)
if(PYTHON3 OR "$ENV{CI}" STREQUAL "true")
  set(recovery ${PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/recovery.py $<TARGET_FILE_DIR:ferry-command>)
  ferry_add_test(soak.recovery.inmem ENVIRONMENT FERRY_BACKEND=inmem COMMAND ${apart} ${recovery} 1 18)
  if(TARGET ferry-ucx)
    ferry_add_test(soak.recovery.ucx ENVIRONMENT FERRY_BACKEND=inmem,ucx
                   COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/on-hosts.sh ${recovery} 1 6)
  endif()
endif()
