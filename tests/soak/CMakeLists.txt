# The short form of scripts/soak, with time to spare for a loaded machine.
add_executable(soak soak.c rank.c)
target_link_libraries(soak PRIVATE ferry)

set(soak ${CMAKE_CURRENT_SOURCE_DIR}/apart.sh $<TARGET_FILE:soak> $<TARGET_FILE:ferry-command>)
ferry_add_test(soak.inmem COMMAND ${soak} inmem 1 1 30 10)
if(TARGET ferry-ucx)
  ferry_add_test(soak.ucx ENVIRONMENT FERRY_BACKEND=inmem,ucx UCX_TLS=tcp,self
                 COMMAND ${soak} ucx 2 1 10 10)
endif()
