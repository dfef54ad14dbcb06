# The algorithms as data, with no world.
if(TARGET cmocka)
  foreach(name algorithm_table schedules)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE ferry-core cmocka m)
    ferry_add_test(collectives.${name} LABELS asan COMMAND test_${name})
  endforeach()
endif()

# The dispatch and the engine, on thread ranks over the socket transport.
if(NOT TARGET ferry-socket)
  return()
endif()

foreach(name witness witness_device)
  ferry_add_plugin(${name} NO_INSTALL witness.c)
  set_target_properties(ferry-${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
target_compile_definitions(ferry-witness_device PRIVATE WITNESS_DEVICE)

foreach(name dispatch engine tag)
  ferry_add_test_program(test_collective_${name} INTERNAL test_${name}.c)
  add_dependencies(test_collective_${name} ferry-socket ferry-witness ferry-witness_device)
  ferry_add_test(collectives.${name} LABELS asan COMMAND test_collective_${name}
    ENVIRONMENT FERRY_BACKEND=socket
                FERRY_PLUGIN_PATH=${CMAKE_CURRENT_BINARY_DIR}:$<TARGET_FILE_DIR:ferry-socket>)
endforeach()

target_link_libraries(test_collective_dispatch PRIVATE test-clock)
# So that the test can count the core's schedules and allocations, and make one of those fail.
target_link_options(test_collective_engine PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=aligned_alloc,--wrap=schedule_begin)
