# The manual's commands and links.
if(NOT FERRY_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  ferry_add_test(manual.first_program COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/first-program.sh
                 ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_BINARY_DIR})
endif()
ferry_add_test(manual.links COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/links.sh ${PROJECT_SOURCE_DIR})
