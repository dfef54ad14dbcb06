# Ranks that finalize or exit, and the failure detector on one host. tests/system/hosts cuts its links.

ferry_add_test_program(fault-departure INTERNAL departure.c)
target_link_libraries(fault-departure PRIVATE test-clock)
ferry_add_test(fault.departure LABELS asan tsan COMMAND fault-departure
               ENVIRONMENT FERRY_PLUGIN_PATH=$<TARGET_FILE_DIR:ferry-inmem>)

ferry_add_test_program(fault-interfaces INTERNAL interfaces.c)
ferry_add_test(fault.interfaces LABELS asan COMMAND fault-interfaces)

if(NOT TARGET ferry-socket)
  return()
endif()
ferry_add_plugin(declining NO_INSTALL declining.c)
set_target_properties(ferry-declining PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
ferry_add_test_program(fault-detector detector.c)
add_dependencies(fault-detector ferry-socket ferry-declining)

set(on ENVIRONMENT FERRY_LOG=error FERRY_PLUGIN_PATH=${CMAKE_CURRENT_BINARY_DIR})
ferry_add_test(fault.detector.socket LABELS asan tsan ${on} FERRY_BACKEND=socket
               COMMAND fault-detector)
if(TARGET ferry-ucx)
  add_dependencies(fault-detector ferry-ucx)
  ferry_add_test(fault.detector.ucx LABELS asan ${on} FERRY_BACKEND=ucx
               UCX_TLS=tcp,self UCX_NET_DEVICES=lo
                 COMMAND fault-detector a_dead_rank_is_named_although_its_child_lives_on
                         news_passes_busy_and_stopped_ranks
                         an_abort_outruns_the_death_that_follows_it
                         an_open_that_declines_leaves_nothing_behind)
endif()
