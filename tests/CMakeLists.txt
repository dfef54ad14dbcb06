# Each folder holds the tests of one subject.

find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
  add_library(cmocka UNKNOWN IMPORTED)
  set_target_properties(cmocka PROPERTIES IMPORTED_LOCATION ${CMOCKA_LIBRARY}
                                          INTERFACE_INCLUDE_DIRECTORIES ${CMOCKA_INCLUDE_DIR})
else()
  message(STATUS "Ferry: cmocka was not found, so the tests that need it are left out")
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# ferry_add_test(NAME [TIMEOUT seconds] [LABELS ...] [ENVIRONMENT ...] COMMAND ...)
# Every test has a time limit. The labels `asan` and `tsan` also run it under those sanitizers.
function(ferry_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "LABELS;ENVIRONMENT;COMMAND")
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  # The config file of whoever runs the tests must not reach them.
  list(PREPEND arg_ENVIRONMENT XDG_CONFIG_HOME=${PROJECT_BINARY_DIR}/tests/no-config)
  set_tests_properties(${name} PROPERTIES TIMEOUT ${arg_TIMEOUT} LABELS "${arg_LABELS}"
                                          ENVIRONMENT "${arg_ENVIRONMENT}")
endfunction()

add_subdirectory(support)
add_subdirectory(conformance) # early, since other folders add runs of it
add_subdirectory(mpi)
file(GLOB subjects CONFIGURE_DEPENDS core/*/CMakeLists.txt plugins/*/CMakeLists.txt
                                     system/*/CMakeLists.txt tools/*/CMakeLists.txt)
foreach(subject IN LISTS subjects)
  get_filename_component(folder ${subject} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
