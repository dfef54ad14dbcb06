# Kernels that this machine cannot run, tested in an emulator. On AArch64 the unit tests cover them.
if(FERRY_X86_64)
  ferry_add_test(cross.neon COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/neon.sh ${PROJECT_SOURCE_DIR}
                                    ${CMAKE_CURRENT_BINARY_DIR}/test_reduce_kernels)
  set_tests_properties(cross.neon PROPERTIES SKIP_RETURN_CODE 77)
endif()
