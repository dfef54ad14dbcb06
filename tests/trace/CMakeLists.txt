# Seeing what happened: a rank's last calls, stalls, ranks that have finalized, and timelines.
if(NOT TARGET cmocka)
  return()
endif()

set(subjects history departure)
if(TARGET jansson)
  list(APPEND subjects trace)
elseif("$ENV{CI}" STREQUAL "true")
  message(FATAL_ERROR "CI must test `ferry trace`, which needs jansson")
endif()
foreach(subject IN LISTS subjects)
  add_executable(test_${subject} test_${subject}.c job.c)
  target_link_libraries(test_${subject} PRIVATE ferry-core cmocka $<TARGET_NAME_IF_EXISTS:jansson>)
  target_link_options(test_${subject} PRIVATE LINKER:--wrap=clock_gettime)
  target_compile_definitions(test_${subject} PRIVATE FERRY="$<TARGET_FILE:ferry-command>")
  ferry_add_test(trace.${subject} LABELS asan COMMAND test_${subject}
                 ENVIRONMENT FERRY_PLUGIN_PATH=$<TARGET_FILE_DIR:ferry-inmem>)
endforeach()
