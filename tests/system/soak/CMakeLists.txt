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
