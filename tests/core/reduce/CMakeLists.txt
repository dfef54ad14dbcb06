# Types, operations and their kernels, against the conformance suite's arithmetic.

function(add_reduce_test name)
  add_executable(reduce-${name} ${ARGN})
  target_include_directories(reduce-${name} PRIVATE ${PROJECT_SOURCE_DIR}/conformance)
  target_link_libraries(reduce-${name} PRIVATE ferry-core cmocka m)
  ferry_add_test(reduce.${name} LABELS asan COMMAND reduce-${name})
endfunction()

if(TARGET cmocka)
  add_reduce_test(kernels test_kernels.c)
  add_reduce_test(ops test_ops.c)
endif()

# Kernels that this machine may not be able to run, emulated.
if(NOT FERRY_X86_64)
  return()
endif()
ferry_add_test(reduce.neon COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/emulated/neon.sh ${PROJECT_SOURCE_DIR}
                                   ${CMAKE_CURRENT_BINARY_DIR}/reduce-neon)
if(TARGET cmocka AND NOT FERRY_SANITIZE)
  add_reduce_test(avx512 emulated/avx512.c test_kernels.c)
  set_property(SOURCE test_kernels.c PROPERTY COMPILE_DEFINITIONS
    $<$<STREQUAL:$<TARGET_PROPERTY:NAME>,reduce-avx512>:reduce_usable_sets=emulated_sets>)
  set_property(SOURCE emulated/avx512.c PROPERTY COMPILE_OPTIONS -O1 -g0 -mavx2 -mf16c -Wno-psabi)
endif()
