# `ferry check`, against sound plugins and against those with one fault each.

set(examples ${PROJECT_SOURCE_DIR}/examples)
ferry_add_plugin(broken NO_INSTALL broken.c ${examples}/socket/socket.c)
ferry_add_plugin(fickle NO_INSTALL fickle.c ${examples}/offload/offload.c)
ferry_add_plugin(trickle NO_INSTALL trickle.c ${examples}/socket/socket.c)
set_source_files_properties(${examples}/socket/socket.c ${examples}/offload/offload.c
                            PROPERTIES COMPILE_DEFINITIONS ferry_plugin=sound_plugin)
set_target_properties(ferry-broken ferry-fickle ferry-trickle
                      PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(script faults hangs command)
  ferry_add_test(check.${script} TIMEOUT 240 ENVIRONMENT FERRY_PLUGIN_PATH=${CMAKE_CURRENT_BINARY_DIR}
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh $<TARGET_FILE:ferry-command>)
endforeach()

ferry_add_test(check.trickle LABELS asan COMMAND ferry-command check -n 3 --sample 8
               $<TARGET_FILE:ferry-trickle> messages.*)

# On the stand-in for the CUDA driver.
if(TARGET cuda-memory)
  ferry_add_test(check.device ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/standin
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/device.sh $<TARGET_FILE:ferry-command>
                         $<TARGET_FILE:cuda-memory>)
endif()
