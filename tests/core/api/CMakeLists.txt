# What the conformance suite cannot see of windows, plans and their kin: allocations, and what
# other plugins are told.
include(../../support/backends.cmake)

ferry_add_plugin(recorder NO_INSTALL recorder.c)
set_target_properties(ferry-recorder PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
ferry_add_test_program(api-registration registration.c)
target_compile_definitions(api-registration PRIVATE RECORDER="$<TARGET_FILE:ferry-recorder>")
add_dependencies(api-registration ferry-recorder)
test_on_each_backend(api.registration RANKS 3 LABELS asan
                     COMMAND $<TARGET_FILE:api-registration>)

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

# Mismatches without `check = on`. tests/conformance has the runs of inmem beside socket.
test_on_each_backend(api.mismatches RANKS 3 COMMAND $<TARGET_FILE:conformance> unchecked.*)
if(TARGET ferry-ucx)
  ferry_add_conformance(ucx.unchecked_mismatches.hosts BACKEND inmem,ucx PROCESSES 4
                        ARGUMENTS --hosts 0,0,1,1 --expect ucx unchecked.*
                        ENVIRONMENT UCX_TLS=tcp,self UCX_NET_DEVICES=lo)
endif()

ferry_add_test_program(api-followers_sleep followers_sleep.c)
test_on_each_backend(api.followers_sleep RANKS 3
                     COMMAND $<TARGET_FILE:api-followers_sleep>)

ferry_add_test_program(api-too_large too_large.c)
ferry_add_test(api.too_large ENVIRONMENT FERRY_SOCKET_INTERFACE=lo COMMAND api-too_large)

ferry_add_test_program(api-routes routes.c)
ferry_add_test(api.routes LABELS asan tsan ENVIRONMENT FERRY_SOCKET_INTERFACE=lo COMMAND api-routes)

# The rest replace functions that a sanitizer needs for itself.
if(FERRY_SANITIZE)
  return()
endif()

ferry_add_test_program(api-freed_communicators freed_communicators.c)
test_on_each_backend(api.freed_communicators RANKS 2 COMMAND $<TARGET_FILE:api-freed_communicators>)

ferry_add_test_program(api-head_on head_on.c)
test_on_each_backend(api.head_on RANKS 2 COMMAND $<TARGET_FILE:api-head_on>)

foreach(program plans_allocate_nothing out_of_memory)
  ferry_add_test_program(api-${program} ${program}.c allocations.c)
endforeach()
test_on_each_backend(api.plans_allocate_nothing RANKS 3
                     COMMAND $<TARGET_FILE:api-plans_allocate_nothing>)
ferry_add_test(api.plans_allocate_nothing.offload
               COMMAND ferry-command run -n 3 --backend offload,inmem
                       $<TARGET_FILE:api-plans_allocate_nothing>)
ferry_add_test(api.plans_allocate_nothing.levels ENVIRONMENT FERRY_BACKEND=inmem FERRY_FLAT_RANKS=3
               COMMAND ferry-command run -n 8 sh -c
                       [[FERRY_NUMA_NODE=$((FERRY_RANK / 4)) FERRY_L3_CACHE=$((FERRY_RANK / 2)) exec $0]]
                       $<TARGET_FILE:api-plans_allocate_nothing>)
foreach(backend inmem socket)
  ferry_add_test(api.out_of_memory.${backend} ENVIRONMENT FERRY_BACKEND=${backend}
                 COMMAND api-out_of_memory)
endforeach()
