# Jobs across three hosts made of namespaces. They need root, and skip without it except in CI.

if(NOT TARGET ferry-ucx)
  return()
endif()

ferry_add_test_program(hosts-scenes scenes.c)

set(three_hosts ${CMAKE_CURRENT_SOURCE_DIR}/three-hosts.sh)

# add_hosts_test(NAME [ENVIRONMENT ...] CHECK function arguments...)
function(add_hosts_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ENVIRONMENT;CHECK")
  ferry_add_test(hosts.${name} TIMEOUT 90 ENVIRONMENT ${arg_ENVIRONMENT}
                 COMMAND ${three_hosts} ${CMAKE_CURRENT_SOURCE_DIR}/check.sh
                         $<TARGET_FILE:hosts-scenes> ${arg_CHECK})
endfunction()

add_hosts_test(rendezvous CHECK layout rendezvous ucx inmem)
add_hosts_test(ucx_alone ENVIRONMENT FERRY_BACKEND=ucx CHECK layout rendezvous ucx ucx)
add_hosts_test(socket ENVIRONMENT FERRY_BACKEND=inmem,socket CHECK layout rendezvous socket inmem)
foreach(check scattered_layout misleading_addresses errors_name_the_interfaces traffic killed_rank
              killed_lone_rank killed_in_an_outage cut_link cut_watched_network
              cut_before_connecting cut_unused_network firewall a_majority_goes_on
              a_tie_and_a_cut_that_heals the_leaders_host_fails a_newcomer_from_another_host)
  add_hosts_test(${check} CHECK ${check})
endforeach()
foreach(check killed_lone_rank cut_link)
  add_hosts_test(socket.${check} ENVIRONMENT FERRY_BACKEND=inmem,socket CHECK ${check})
endforeach()

ferry_add_conformance(hosts LAUNCHER ${three_hosts} ${CMAKE_CURRENT_SOURCE_DIR}/launch.sh rendezvous
                                     n1,n2,n1,n3,n2
                      ARGUMENTS --expect ucx --sample 8 collectives.* reductions.* messages.*
                                outstanding.* communicators.* windows.* one_sided.*)
# Unlike an adapter, UCX's imitation checks no key, and so writes a window that has been freed.
ferry_add_conformance(hosts.simulated_rdma
                      LAUNCHER ${three_hosts} ${CMAKE_CURRENT_SOURCE_DIR}/launch.sh rendezvous
                               n1,n2,n1,n3 env LD_PRELOAD=$<TARGET_FILE:ucx-simulated-rdma>
                      ARGUMENTS --expect ucx --sample 8
                                --skip windows.a_fence_with_a_finalized_rank windows.* one_sided.*)

# In CI, a launcher that is missing fails its tests.
find_program(OPENMPI_MPIRUN mpirun.openmpi)
find_program(HYDRA_MPIRUN mpirun.mpich)
if(OPENMPI_MPIRUN OR "$ENV{CI}" STREQUAL "true")
  if(TARGET ferry-pmix)
    add_hosts_test(openmpi CHECK layout openmpi ucx inmem)
  endif()
  if(TARGET ferry-mpi-openmpi)
    add_hosts_test(mpi_alone ENVIRONMENT FERRY_BACKEND=mpi FERRY_BOOT_PLUGINS=mpi
                   CHECK layout openmpi mpi mpi)
  endif()
  if(TARGET ferry-mpi-openmpi AND TARGET ferry-pmix)
    add_hosts_test(mpi ENVIRONMENT FERRY_BACKEND=inmem,mpi CHECK layout openmpi mpi inmem)
  endif()
endif()
if(HYDRA_MPIRUN OR "$ENV{CI}" STREQUAL "true")
  add_hosts_test(hydra CHECK layout hydra ucx inmem)
endif()
