# What can be chosen when configuring.

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
if(top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

option(FERRY_BUILD_TESTS "Build the tests (those that need cmocka, where it is found)" ${top_level})
option(FERRY_BUILD_EXAMPLES "Build the examples" ${top_level})
option(FERRY_BUILD_CHECK "Build the conformance suite that `ferry check` runs" ${top_level})
option(FERRY_WERROR "Treat warnings as errors" OFF)
set(FERRY_SANITIZE "" CACHE STRING "What to pass to -fsanitize, such as address,undefined")

foreach(part MPI UCX PMIX CUDA)
  set(FERRY_WITH_${part} AUTO CACHE STRING "Build the plugin that needs ${part}: AUTO, ON or OFF")
  set_property(CACHE FERRY_WITH_${part} PROPERTY STRINGS AUTO ON OFF)
  if(NOT FERRY_WITH_${part} MATCHES "^(AUTO|ON|OFF)$")
    message(FATAL_ERROR "FERRY_WITH_${part} is '${FERRY_WITH_${part}}': give AUTO, ON or OFF")
  endif()
endforeach()

# Says that what FERRY_WITH_<part> needs was not found, which is an error if it is ON.
function(ferry_missing part what)
  if(FERRY_WITH_${part} STREQUAL "ON")
    message(FATAL_ERROR "FERRY_WITH_${part} is ON, but ${what} was not found")
  endif()
  message(STATUS "Ferry: building without ${part}: ${what} was not found")
endfunction()
