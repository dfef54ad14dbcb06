# The ucx plugin on one host, through UCX's shared memory and through its TCP on loopback.

if(NOT TARGET ferry-ucx)
  return()
endif()

add_executable(ucx-pingpong pingpong.c)
target_link_libraries(ucx-pingpong PRIVATE ferry ferry-ucx-libraries)

set(shared_memory UCX_TLS=sm,self)
set(tcp UCX_TLS=tcp,self UCX_NET_DEVICES=lo)

if(TARGET cmocka)
  foreach(subject transport shortages failures finalizing connecting)
    add_executable(ucx-${subject} ${subject}.c job.c)
    target_link_libraries(ucx-${subject} PRIVATE ferry cmocka)
    set_target_properties(ucx-${subject} PROPERTIES ENABLE_EXPORTS ON)
    add_dependencies(ucx-${subject} ferry-ucx)
  endforeach()
  ferry_add_test(ucx.connecting COMMAND ucx-connecting)
  ferry_add_test(ucx.finalizing ENVIRONMENT ${tcp} COMMAND ucx-finalizing)
  foreach(subject transport shortages failures)
    ferry_add_test(ucx.${subject}.tcp ENVIRONMENT ${tcp} COMMAND ucx-${subject})
    ferry_add_test(ucx.${subject}.shared_memory ENVIRONMENT ${shared_memory} COMMAND ucx-${subject})
  endforeach()

  set(plugin ${PROJECT_SOURCE_DIR}/plugins/ucx)
  set(parts exchange.c lifeline.c mesh_link.c patrol.c roster.c rounds.c routes.c unshared.c)
  list(TRANSFORM parts PREPEND ${plugin}/)
  add_library(ucx-parts OBJECT ${parts})
  target_include_directories(ucx-parts PUBLIC ${plugin})
  target_link_libraries(ucx-parts PUBLIC ferry Threads::Threads)
  foreach(part lifeline patrol)
    add_executable(ucx-${part} ${part}.c)
    target_link_libraries(ucx-${part} PRIVATE ucx-parts cmocka)
    ferry_add_test(ucx.${part} COMMAND ucx-${part})
  endforeach()
endif()

add_executable(ucx-parted parted.c)
target_link_libraries(ucx-parted PRIVATE ferry)
ferry_add_test(ucx.parted_among_many TIMEOUT 60
               COMMAND ${PROJECT_SOURCE_DIR}/tests/system/hosts/three-hosts.sh
                       ${CMAKE_CURRENT_SOURCE_DIR}/parted.sh $<TARGET_FILE:ucx-parted>)
set_tests_properties(ucx.parted_among_many PROPERTIES SKIP_RETURN_CODE 77)

# The suite on 1 to 9 and 16 ranks, by turns over each path. Cases that spend their time waiting run
# on 3 and 4 ranks alone.
set(quick --skip failure.timeout* --skip failure.*finalized_rank)
function(add_ucx_conformance path ranks)
  ferry_add_conformance(ucx.${path}.${ranks} BACKEND ucx PROCESSES ${ranks} ENVIRONMENT ${${path}}
                        ARGUMENTS --seed ${ranks} ${ARGN})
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

# UCX copies between ranks in two ways, and a timeout rules out the faster.
ferry_add_conformance(ucx.shared_memory.timeout BACKEND ucx THREADS 2 SETTINGS timeout=100s
                      ENVIRONMENT ${shared_memory} ARGUMENTS --expect ucx messages.* windows.*)

# The programs of tests/core/limits, where that folder could build them.
if(TARGET fault-injection)
  add_executable(ucx-starve spare_ucx.c ../../core/limits/starve.c ../../core/limits/tour.c)
  target_link_libraries(ucx-starve PRIVATE fault-injection ferry Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(ucx-starve PROPERTIES ENABLE_EXPORTS ON)
  set(ferry $<TARGET_FILE:ferry-command>)
  set(on ENVIRONMENT FERRY_BACKEND=ucx FERRY_LOG=error)
  ferry_add_test(limits.memory.ucx ${on} ${shared_memory}
                 COMMAND ucx-starve ucx 1 allocation -- ${ferry})
  ferry_add_test(limits.descriptor.ucx ${on} ${shared_memory}
                 COMMAND ucx-starve ucx 1 limit -- ${ferry})
  ferry_add_test(limits.cycles.ucx ${on} ${tcp} COMMAND ${ferry} run -n 2 $<TARGET_FILE:cycles> 1000)
  set(hosts ${PROJECT_SOURCE_DIR}/tests/system/hosts)
  ferry_add_test(limits.cycles.ucx.hosts ${on}
                 COMMAND ${hosts}/three-hosts.sh ${hosts}/launch.sh rendezvous n1,n2,n3,n1
                         $<TARGET_FILE:cycles> 10)
  set_tests_properties(limits.cycles.ucx.hosts PROPERTIES SKIP_RETURN_CODE 77)
endif()
