# Running out of memory and descriptors, leaks, and counters that wrap.
set(ferry $<TARGET_FILE:ferry-command>)

ferry_add_test_program(test_counters INTERNAL test_counters.c
  ${PROJECT_SOURCE_DIR}/plugins/inmem/queue.c ${PROJECT_SOURCE_DIR}/plugins/inmem/copy.c)
target_include_directories(test_counters PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
foreach(backend inmem socket)
  ferry_add_test(limits.counters.${backend} LABELS asan COMMAND test_counters
    ENVIRONMENT FERRY_BACKEND=${backend} FERRY_PLUGIN_PATH=$<TARGET_FILE_DIR:ferry-inmem>)
endforeach()

if(NOT TARGET fault-injection)
  return()
endif()
add_executable(starve starve.c tour.c)
add_executable(cycles cycles.c)
foreach(program starve cycles)
  target_link_libraries(${program} PRIVATE fault-injection ferry Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
endforeach()

foreach(backend inmem socket)
  set(on ENVIRONMENT FERRY_BACKEND=${backend})
  ferry_add_test(limits.memory.${backend} ${on} LABELS asan COMMAND starve ${backend} 1 allocation)
  ferry_add_test(limits.no_more.${backend} ${on} FERRY_CHECK=on FERRY_PROGRESS=thread
                 COMMAND starve ${backend} 1 allocations descriptors)
  ferry_add_test(limits.descriptor.${backend} ${on} LABELS asan
                 COMMAND starve ${backend} 1 descriptor)
  ferry_add_test(limits.cycles.${backend} ${on} COMMAND ${ferry} run -n 2 $<TARGET_FILE:cycles> 1000)
endforeach()
ferry_add_test(limits.cycles.threads COMMAND cycles 1000 2)

# As defaults, so that a plugin which is skipped for want of memory would show.
ferry_add_test(limits.processes ENVIRONMENT FERRY_DEFAULT_TRANSPORTS=inmem,socket
               COMMAND starve inmem 1 descriptor limit -- ${ferry})
ferry_add_test(limits.hosts ENVIRONMENT FERRY_DEFAULT_TRANSPORTS=inmem,socket
               COMMAND starve socket 2 allocation limit -- ${ferry})
