# The project's own checks in scripts/lint can fail.
if(NOT CMAKE_CROSSCOMPILING)
  ferry_add_test(lint.rules COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rules.sh ${PROJECT_SOURCE_DIR})
endif()
