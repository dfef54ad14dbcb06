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

# ferry_add_test_program(NAME [INTERNAL] SOURCES...) links support/harness.h and libferry, or with
# INTERNAL the core's objects, whose private headers and hidden symbols are then in reach.
function(ferry_add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg INTERNAL "" "")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE harness $<IF:$<BOOL:${arg_INTERNAL}>,ferry-core,ferry>)
endfunction()

# A folder's lsan.supp or tsan.supp names what other libraries leak or race on, never Ferry.
foreach(sanitizer lsan tsan)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS ${sanitizer}.supp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lists})
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${sanitizer}.supp "")
  foreach(list IN LISTS lists)
    file(READ ${list} lines)
    file(APPEND ${CMAKE_CURRENT_BINARY_DIR}/${sanitizer}.supp "${lines}")
  endforeach()
endforeach()

# ferry_add_test(NAME [TIMEOUT seconds] [LABELS ...] [ENVIRONMENT ...] COMMAND ...)
# Every test has a time limit. The labels `asan` and `tsan` also run it under those sanitizers.
# Exit status 77 means that it was skipped.
function(ferry_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "LABELS;ENVIRONMENT;COMMAND")
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 120)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  # The config file of whoever runs the tests must not reach them.
  list(PREPEND arg_ENVIRONMENT XDG_CONFIG_HOME=${PROJECT_BINARY_DIR}/tests/no-config)
  if(FERRY_SANITIZE)
    set(built ${PROJECT_BINARY_DIR}/tests)
    # Up to GCC 13, the leak check crashes where it guesses a library's thread-local block wrongly.
    list(PREPEND arg_ENVIRONMENT
         LSAN_OPTIONS=suppressions=${built}/lsan.supp:print_suppressions=0:intercept_tls_get_addr=0
         TSAN_OPTIONS=suppressions=${built}/tsan.supp:halt_on_error=1
         UBSAN_OPTIONS=print_stacktrace=1)
  endif()
  set_tests_properties(${name} PROPERTIES TIMEOUT ${arg_TIMEOUT} LABELS "${arg_LABELS}"
                                          ENVIRONMENT "${arg_ENVIRONMENT}" SKIP_RETURN_CODE 77)
endfunction()

add_subdirectory(support)
add_subdirectory(conformance) # early, since other folders add runs of it
add_subdirectory(mpi)
add_subdirectory(examples)
file(GLOB subjects CONFIGURE_DEPENDS core/*/CMakeLists.txt plugins/*/CMakeLists.txt
                                     system/*/CMakeLists.txt tools/*/CMakeLists.txt)
foreach(subject IN LISTS subjects)
  get_filename_component(folder ${subject} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
