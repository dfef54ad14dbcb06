# Shows that the suite can fail.
set(socket ${PROJECT_SOURCE_DIR}/examples/socket)
ferry_add_plugin(broken NO_INSTALL plugin.c ${socket}/socket.c ${socket}/mesh.c)
set_source_files_properties(${socket}/socket.c PROPERTIES
                            COMPILE_DEFINITIONS ferry_plugin=sound_plugin)
set_target_properties(ferry-broken PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
ferry_add_test(conformance.catches_faults ENVIRONMENT FERRY_BACKEND=$<TARGET_FILE:ferry-broken>
               COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/caught.sh $<TARGET_FILE:conformance>)
