# Levels within a host: where there are any, and what they save.

ferry_add_test_program(comm-topology INTERNAL topology.c)
target_link_options(comm-topology PRIVATE LINKER:--wrap=glob,--wrap=sched_getaffinity)
add_dependencies(comm-topology ferry-inmem)
ferry_add_test(comm.topology LABELS asan COMMAND comm-topology
               ENVIRONMENT FERRY_BACKEND=$<TARGET_FILE:ferry-inmem>)

ferry_add_test_program(comm-crossings crossings.c)
set_target_properties(comm-crossings PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(comm-crossings ferry-inmem)
ferry_add_test(comm.crossing_bytes COMMAND comm-crossings fewer_bytes_cross
               ENVIRONMENT FERRY_BACKEND=inmem)

# A build of inmem in which GCC calls crossings.c for each load and store.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT FERRY_SANITIZE)
  get_target_property(sources ferry-inmem SOURCES)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/plugins/inmem/)
  ferry_add_plugin(inmem-observed NO_INSTALL ${sources})
  set_target_properties(ferry-inmem-observed PROPERTIES EXPORT_COMPILE_COMMANDS OFF
    OUTPUT_NAME ferry-inmem LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(ferry-inmem-observed PRIVATE -O1 -g0 -fsanitize=kernel-address
    --param=asan-instrumentation-with-call-threshold=0 --param=asan-stack=0 --param=asan-globals=0)
  target_compile_definitions(comm-crossings PRIVATE OBSERVED)
  target_link_libraries(ferry-inmem-observed PRIVATE comm-crossings)
  ferry_add_test(comm.crossing_lines COMMAND comm-crossings fewer_cache_lines_cross
                 ENVIRONMENT FERRY_BACKEND=$<TARGET_FILE:ferry-inmem-observed>)
endif()
