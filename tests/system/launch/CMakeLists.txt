# The ferry command, and start-up from every source.
add_executable(launch-rank rank.c)
target_link_libraries(launch-rank PRIVATE harness ferry)

# Each script takes the command, the rank program and its own arguments.
function(launch_script name script)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" LABELS)
  ferry_add_test(launch.${name} LABELS ${arg_LABELS} ENVIRONMENT FERRY_BACKEND=socket
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} $<TARGET_FILE:ferry-command>
            $<TARGET_FILE:launch-rank> ${arg_UNPARSED_ARGUMENTS})
endfunction()

launch_script(command command.sh ${PROJECT_SOURCE_DIR}/tools/ferry.1 LABELS asan)
launch_script(run run.sh)
ferry_add_test_program(launch-survivor survivor.c)
launch_script(keep_going keep_going.sh $<TARGET_FILE:launch-survivor>)
launch_script(variables variables.sh LABELS asan)
launch_script(hosts hosts.sh)
launch_script(nested nested.sh)
foreach(backend inmem socket ucx)
  if(TARGET ferry-${backend})
    ferry_add_test(launch.closed.${backend} ENVIRONMENT UCX_NET_DEVICES=lo UCX_TLS=tcp,self
                   COMMAND ferry-command run -n 2 --backend ${backend} $<TARGET_FILE:launch-rank> closed)
  endif()
endforeach()
launch_script(hydra mpirun.sh mpich)
if(TARGET ferry-pmix AND NOT FERRY_SANITIZE)
  launch_script(cramped cramped.sh)
endif()
if(FERRY_WITH_PMIX)
  launch_script(openmpi mpirun.sh openmpi)
  launch_script(slurm slurm.sh)
endif()

# launch_faults(NAME WITHIN cluster... LAUNCHER command...)
function(launch_faults name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "WITHIN;LAUNCHER")
  ferry_add_test(launch.faults.${name}
    COMMAND ${arg_WITHIN} ${CMAKE_CURRENT_SOURCE_DIR}/faults.sh $<TARGET_FILE:ferry-command>
            $<TARGET_FILE:launch-rank> ${arg_LAUNCHER})
endfunction()

if(TARGET ferry-mpi-openmpi AND TARGET ferry-mpi-mpich AND TARGET ferry-pmix AND TARGET ferry-ucx)
  add_library(other-release MODULE other_release.c)
  set_target_properties(other-release PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  set(hosts ${PROJECT_SOURCE_DIR}/tests/system/hosts)
  foreach(launcher openmpi hydra)
    launch_faults(${launcher} WITHIN ${hosts}/three-hosts.sh
                  LAUNCHER ${hosts}/launch.sh ${launcher} n1,n1,n1)
    launch_faults(${launcher}.hosts WITHIN ${hosts}/three-hosts.sh
                  LAUNCHER ${hosts}/launch.sh ${launcher} n1,n2,n3)
  endforeach()
  launch_faults(srun.hosts WITHIN ${hosts}/three-hosts.sh ${CMAKE_CURRENT_SOURCE_DIR}/cluster.sh
                LAUNCHER srun -N 3 -n 3)
endif()
