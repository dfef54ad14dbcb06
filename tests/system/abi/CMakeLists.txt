# The interface that programs and plugins are built against stays as it was recorded.
if(FERRY_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

ferry_add_test(abi.recorded COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/recorded.sh ${PROJECT_BINARY_DIR}/lib)
ferry_add_test(abi.symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/symbols.sh ${PROJECT_BINARY_DIR})
ferry_add_test(abi.headers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/headers.sh ${PROJECT_SOURCE_DIR}/include)
set_tests_properties(abi.recorded PROPERTIES SKIP_RETURN_CODE 77)
