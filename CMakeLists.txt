cmake_minimum_required(VERSION 3.18)

file(STRINGS include/ferry/ferry.h version_lines REGEX "^#define FERRY_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version_lines}")
list(JOIN version . version)
project(Ferry VERSION ${version} LANGUAGES C
        DESCRIPTION "Communication between the ranks of a parallel program")

include(cmake/Options.cmake)
include(cmake/Targets.cmake)
if(FERRY_BUILD_TESTS)
  enable_testing()
endif()

add_subdirectory(core)
add_subdirectory(plugins)
add_subdirectory(tools)
add_subdirectory(conf)
if(FERRY_BUILD_EXAMPLES OR FERRY_BUILD_TESTS)
  add_subdirectory(examples)
endif()
if(FERRY_BUILD_TESTS)
  add_subdirectory(tests)
endif()
