# What inmem does beyond the conformance suite: who copies, and what happens in mid-copy.
if(NOT TARGET cmocka)
  return()
endif()

add_executable(inmem-inbox inbox.c ${PROJECT_SOURCE_DIR}/plugins/inmem/inbox.c)
target_include_directories(inmem-inbox PRIVATE ${PROJECT_SOURCE_DIR}/include
                                               ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(inmem-inbox PRIVATE cmocka Threads::Threads)
ferry_add_test(inmem.inbox LABELS asan tsan COMMAND inmem-inbox)

# `copies` stands in for the kernel's calls, so the plugin must find its symbols.
foreach(program copies limits)
  add_executable(inmem-${program} ${program}.c)
  target_include_directories(inmem-${program} PRIVATE ..)
  target_link_libraries(inmem-${program} PRIVATE guest-ranks)
  set_target_properties(inmem-${program} PROPERTIES ENABLE_EXPORTS ON)
  ferry_add_test(inmem.${program} ENVIRONMENT FERRY_BACKEND=inmem COMMAND inmem-${program})
endforeach()
