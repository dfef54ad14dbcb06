# What the conformance suite cannot see of windows, plans and their kin: allocations, what other
# plugins are told, and the report of `ferry links`.
include(../../system/examples/backends.cmake)

ferry_add_plugin(recorder NO_INSTALL recorder.c)
set_target_properties(ferry-recorder PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(features-registration registration.c)
target_link_libraries(features-registration PRIVATE ferry)
target_compile_definitions(features-registration PRIVATE RECORDER="$<TARGET_FILE:ferry-recorder>")
add_dependencies(features-registration ferry-recorder)
test_on_each_backend(features.registration RANKS 3 LABELS asan
                     COMMAND $<TARGET_FILE:features-registration>)

# With this limit, most micro messages wait for their receives.
ferry_add_conformance(inmem.micro_not_eager BACKEND inmem THREADS 3 SETTINGS inmem.eager_limit=64
                      ARGUMENTS --expect inmem micro.* LABELS asan tsan)
ferry_add_conformance(inmem.micro_not_eager.staged BACKEND inmem PROCESSES 2
                      SETTINGS inmem.eager_limit=64 inmem.single_copy=off
                      ARGUMENTS --expect inmem micro.*)
if(TARGET ferry-ucx)
  ferry_add_conformance(ucx.micro_not_eager BACKEND ucx PROCESSES 2 ARGUMENTS --expect ucx micro.*
                        ENVIRONMENT UCX_TLS=sm,self UCX_RNDV_THRESH=100)
endif()

add_executable(features-followers_sleep followers_sleep.c)
target_link_libraries(features-followers_sleep PRIVATE ferry)
test_on_each_backend(features.followers_sleep RANKS 3
                     COMMAND $<TARGET_FILE:features-followers_sleep>)

add_executable(features-too_large too_large.c)
target_link_libraries(features-too_large PRIVATE ferry)
ferry_add_test(features.too_large ENVIRONMENT FERRY_SOCKET_INTERFACE=lo COMMAND features-too_large)

# The rest replace functions that a sanitizer needs for itself.
if(FERRY_SANITIZE)
  return()
endif()

foreach(program plans_allocate_nothing out_of_memory)
  add_executable(features-${program} ${program}.c allocations.c)
  target_link_libraries(features-${program} PRIVATE ferry)
endforeach()
test_on_each_backend(features.plans_allocate_nothing RANKS 3
                     COMMAND $<TARGET_FILE:features-plans_allocate_nothing>)
ferry_add_test(features.plans_allocate_nothing.offload
               COMMAND ferry-command run -n 3 --backend offload,inmem
                       $<TARGET_FILE:features-plans_allocate_nothing>)
foreach(backend inmem socket)
  ferry_add_test(features.out_of_memory.${backend} ENVIRONMENT FERRY_BACKEND=${backend}
                 COMMAND features-out_of_memory)
endforeach()

foreach(preloaded known_links slow_sender)
  add_library(features-${preloaded} MODULE ${preloaded}.c)
  target_link_libraries(features-${preloaded} PRIVATE ferry)
  set_target_properties(features-${preloaded} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
ferry_add_test(features.links
               COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/links.sh $<TARGET_FILE:ferry-command>
                       $<TARGET_FILE:features-known_links> $<TARGET_FILE:features-slow_sender>)
