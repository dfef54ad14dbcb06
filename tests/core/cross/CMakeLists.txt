# Kernels that this machine may not be able to run, emulated. The unit tests cover those that it can.
if(NOT FERRY_X86_64)
  return()
endif()

ferry_add_test(cross.neon COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/neon.sh ${PROJECT_SOURCE_DIR}
                                  ${CMAKE_CURRENT_BINARY_DIR}/test_reduce_kernels)

if(TARGET cmocka AND NOT FERRY_SANITIZE)
  set(test ${PROJECT_SOURCE_DIR}/tests/core/unit/test_reduce_kernels.c)
  add_executable(cross-avx512 avx512.c ${test})
  target_link_libraries(cross-avx512 PRIVATE ferry-core cmocka m)
  set_property(SOURCE ${test} PROPERTY COMPILE_DEFINITIONS reduce_usable_sets=emulated_sets)
  set_property(SOURCE avx512.c PROPERTY COMPILE_OPTIONS -O1 -g0 -mavx2 -mf16c -Wno-psabi)
  ferry_add_test(cross.avx512 COMMAND cross-avx512)
endif()
