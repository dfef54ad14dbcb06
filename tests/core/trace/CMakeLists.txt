# Seeing what happened: a rank's last calls, stalls, and timelines.
set(subjects flight_recorder)
if(TARGET jansson)
  list(APPEND subjects trace)
elseif("$ENV{CI}" STREQUAL "true")
  message(FATAL_ERROR "CI must test `ferry trace`, which needs jansson")
endif()
foreach(subject IN LISTS subjects)
  ferry_add_test_program(test_${subject} INTERNAL test_${subject}.c)
  target_link_libraries(test_${subject} PRIVATE test-clock $<TARGET_NAME_IF_EXISTS:jansson>)
  target_compile_definitions(test_${subject} PRIVATE FERRY="$<TARGET_FILE:ferry-command>")
  ferry_add_test(trace.${subject} LABELS asan COMMAND test_${subject}
                 ENVIRONMENT FERRY_PLUGIN_PATH=$<TARGET_FILE_DIR:ferry-inmem>)
endforeach()
