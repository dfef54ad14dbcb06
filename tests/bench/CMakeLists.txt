# `ferry bench` and `ferry tune`: what they print and refuse. No time is judged here.
ferry_add_plugin(wrong-sum NO_INSTALL wrong_sum.c)
set_target_properties(ferry-wrong-sum PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

ferry_add_test(bench.commands LABELS asan
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/commands.sh ${PROJECT_BINARY_DIR}/bin/ferry
          $<TARGET_FILE:ferry-socket> $<TARGET_FILE:ferry-wrong-sum>)
