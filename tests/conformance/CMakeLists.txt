# The one suite that every backend passes. CONTRIBUTING.md says how to run it and add to it.

if(TARGET cmocka)
  add_executable(conformance-cmocka main_cmocka.c)
  target_link_libraries(conformance-cmocka PRIVATE conformance-suite cmocka)
endif()

# ferry_add_conformance(NAME [BACKEND list] [THREADS n... | PROCESSES n | LAUNCHER command...]
#                       [SETTINGS key=value...] [ARGUMENTS ...]
#                       [TIMEOUT seconds] [LABELS ...] [ENVIRONMENT ...])
# adds the test conformance.NAME. PROCESSES are started by `ferry run`. ARGUMENTS are the driver's
# options and patterns.
function(ferry_add_conformance name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BACKEND;PROCESSES;TIMEOUT"
                        "THREADS;LAUNCHER;SETTINGS;ARGUMENTS;LABELS;ENVIRONMENT")
  set(driver $<TARGET_FILE:conformance>)
  if(TARGET conformance-cmocka)
    set(driver $<TARGET_FILE:conformance-cmocka>)
  endif()
  if(arg_THREADS)
    list(JOIN arg_THREADS , threads)
    list(APPEND driver --threads ${threads})
  elseif(arg_PROCESSES)
    set(arg_LAUNCHER ${PROJECT_BINARY_DIR}/bin/ferry run -n ${arg_PROCESSES})
  endif()
  if(arg_BACKEND)
    list(APPEND arg_ENVIRONMENT FERRY_BACKEND=${arg_BACKEND})
  endif()
  list(TRANSFORM arg_SETTINGS PREPEND --set=)
  ferry_add_test(conformance.${name} TIMEOUT ${arg_TIMEOUT} LABELS ${arg_LABELS}
                 ENVIRONMENT ${arg_ENVIRONMENT}
                 COMMAND ${arg_LAUNCHER} ${driver} ${arg_SETTINGS} ${arg_ARGUMENTS})
endfunction()

include(runs.cmake)
