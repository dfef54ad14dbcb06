# The ferry command, and start-up from every source.
add_executable(launch-rank rank.c)
target_link_libraries(launch-rank PRIVATE ferry Threads::Threads)

# Each script takes the command, the rank program and its own arguments. Status 77 skips it.
function(launch_script name script)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" LABELS)
  ferry_add_test(launch.${name} LABELS ${arg_LABELS} ENVIRONMENT FERRY_BACKEND=socket
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} $<TARGET_FILE:ferry-command>
            $<TARGET_FILE:launch-rank> ${arg_UNPARSED_ARGUMENTS})
  set_tests_properties(launch.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

launch_script(command command.sh ${PROJECT_SOURCE_DIR}/tools/ferry.1 LABELS asan)
launch_script(run run.sh)
launch_script(variables variables.sh LABELS asan)
launch_script(hosts hosts.sh)
launch_script(hydra mpirun.sh mpich)
if(FERRY_WITH_PMIX)
  launch_script(openmpi mpirun.sh openmpi)
  launch_script(slurm slurm.sh)
endif()

if(TARGET cmocka)
  foreach(name rendezvous pmi parsers group)
    add_executable(launch-${name} test_${name}.c attempt.c)
    target_link_libraries(launch-${name} PRIVATE ferry-core cmocka m)
    ferry_add_test(launch.${name} LABELS asan COMMAND launch-${name})
  endforeach()
  set_property(TEST launch.group APPEND PROPERTY LABELS tsan)
endif()
