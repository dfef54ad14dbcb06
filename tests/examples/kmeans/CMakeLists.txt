ferry_add_test(kmeans.generated COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kmeans.sh ${PROJECT_BINARY_DIR} generated)
if(CSV_INCLUDE_DIR AND CSV_LIBRARY)
  ferry_add_test(kmeans.files LABELS asan
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/kmeans.sh ${PROJECT_BINARY_DIR} files)
endif()
