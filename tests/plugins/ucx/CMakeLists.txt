# The ucx plugin on one host, through UCX's shared memory and through its TCP on loopback.

if(NOT TARGET ferry-ucx)
  return()
endif()

set(shared_memory UCX_TLS=sm,self)
set(tcp UCX_TLS=tcp,self UCX_NET_DEVICES=lo)

foreach(subject transport config failures finalizing connecting)
  ferry_add_test_program(ucx-${subject} ${subject}.c)
  set_target_properties(ucx-${subject} PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(ucx-${subject} ferry-ucx)
endforeach()
foreach(target ucx-config ucx-transport)
  target_include_directories(${target} SYSTEM PRIVATE ${UCX_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

set(on ENVIRONMENT FERRY_BACKEND=ucx)
ferry_add_test(ucx.config LABELS asan ${on} UCX_NET_DEVICES=lo COMMAND ucx-config)
ferry_add_test(ucx.connecting ${on} COMMAND ucx-connecting)
ferry_add_test(ucx.finalizing LABELS asan ${on} ${tcp} COMMAND ucx-finalizing)
foreach(subject transport failures)
  ferry_add_test(ucx.${subject}.tcp LABELS asan ${on} ${tcp} COMMAND ucx-${subject})
  ferry_add_test(ucx.${subject}.shared_memory ${on} ${shared_memory} COMMAND ucx-${subject})
endforeach()

# There is no RDMA hardware to test on, so the plugin is told that TCP has remote access.
ferry_add_test_program(ucx-windows windows.c simulated_rdma.c)
ferry_add_test_program(ucx-failures-rdma failures.c simulated_rdma.c)
add_library(ucx-simulated-rdma MODULE simulated_rdma.c)
foreach(target ucx-windows ucx-failures-rdma ucx-simulated-rdma)
  set_target_properties(${target} PROPERTIES ENABLE_EXPORTS ON)
  target_include_directories(${target} SYSTEM PRIVATE ${UCX_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(${target} ferry-ucx)
endforeach()
set(beside_inmem ENVIRONMENT FERRY_BACKEND=inmem,ucx ${tcp})
ferry_add_test(ucx.simulated_rdma.windows LABELS asan ${beside_inmem} COMMAND ucx-windows)
ferry_add_conformance(ucx.simulated_rdma.atomics BACKEND ucx PROCESSES 3
                      ENVIRONMENT ${tcp} LD_PRELOAD=$<TARGET_FILE:ucx-simulated-rdma>
                      ARGUMENTS --hosts 0,1,2 --expect ucx one_sided.*)
ferry_add_test(ucx.simulated_rdma.set_up LABELS asan ${beside_inmem}
               COMMAND ucx-failures-rdma an_abort_ends_set_up_calls_at_any_thread_level)

# The suite on 1 to 9 and 16 ranks, by turns over each path. Cases that spend their time waiting run
# on 3 and 4 ranks alone.
set(quick --skip failure.timeout* --skip failure.*finalized_rank)
# The victim of failure.a_killed_process is a child of an open world, in which UCX cannot start.
function(add_ucx_conformance path ranks)
  ferry_add_conformance(ucx.${path}.${ranks} BACKEND ucx PROCESSES ${ranks} ENVIRONMENT ${${path}}
                        ARGUMENTS --seed ${ranks} --skip failure.a_killed_process ${ARGN})
endfunction()
add_ucx_conformance(shared_memory 1 ${quick} --sample 8)
add_ucx_conformance(tcp 2 --expect ucx ${quick} --sample 8)
add_ucx_conformance(shared_memory 3 --expect ucx --sample 4)
add_ucx_conformance(tcp 4 --expect ucx --sample 8)
set(sampled --expect ucx ${quick} --sample 24 --max-bytes 70000)
foreach(ranks 5 7 9 16)
  add_ucx_conformance(shared_memory ${ranks} ${sampled})
endforeach()
foreach(ranks 6 8)
  add_ucx_conformance(tcp ${ranks} ${sampled})
endforeach()

# Each algorithm, forced.
foreach(ranks 2 3 4 5 6 7 8 9 16)
  ferry_add_conformance(ucx.each_algorithm.${ranks} BACKEND ucx PROCESSES ${ranks}
                        SETTINGS algorithm.segment=1K ENVIRONMENT ${shared_memory}
                        ARGUMENTS --expect ucx --each-algorithm --sample 4 --max-bytes 4000
                                  collectives.every_form reductions.user_operations_keep_their_order)
endforeach()

ferry_add_conformance(ucx.shared_memory.threads BACKEND ucx THREADS 2 SETTINGS timeout=100s
                      ENVIRONMENT ${shared_memory}
                      ARGUMENTS --expect ucx messages.* windows.* one_sided.*)

# The programs of tests/core/limits, where that folder could build them.
if(TARGET fault-injection)
  add_executable(ucx-starve spare_ucx.c ../../core/limits/starve.c ../../core/limits/tour.c)
  target_link_libraries(ucx-starve PRIVATE fault-injection ferry Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(ucx-starve PROPERTIES ENABLE_EXPORTS ON)
  set(ferry $<TARGET_FILE:ferry-command>)
  set(on ENVIRONMENT FERRY_BACKEND=ucx FERRY_LOG=error)
  ferry_add_test(limits.memory.ucx ${on} ${shared_memory}
                 COMMAND ucx-starve ucx 1 allocation -- ${ferry})
  ferry_add_test(limits.cycles.ucx ${on} ${tcp} COMMAND ${ferry} run -n 2 $<TARGET_FILE:cycles> 1000)
  set(hosts ${PROJECT_SOURCE_DIR}/tests/system/hosts)
  ferry_add_test(limits.cycles.ucx.hosts ${on}
                 COMMAND ${hosts}/three-hosts.sh ${hosts}/launch.sh rendezvous n1,n2,n3,n1
                         $<TARGET_FILE:cycles> 10)
  set_tests_properties(limits.cycles.ucx.hosts PROPERTIES SKIP_RETURN_CODE 77)
endif()
