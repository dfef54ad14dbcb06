# `ferry bench`, `ferry tune` and scripts/race: what they print and refuse. No time is judged here.
ferry_add_plugin(wrong-sum NO_INSTALL wrong_sum.c)
set_target_properties(ferry-wrong-sum PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_library(wrong-counts MODULE wrong_counts.c)
set_target_properties(wrong-counts PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(wrong-counts PRIVATE ferry ${CMAKE_DL_LIBS})

ferry_add_test(bench.commands LABELS asan
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/commands.sh ${PROJECT_BINARY_DIR}/bin/ferry
          $<TARGET_FILE:ferry-socket> $<TARGET_FILE:ferry-wrong-sum> $<TARGET_FILE:wrong-counts>)

find_program(PYTHON3 python3)
# The race compiles its own contestants, without sanitizers.
if(PYTHON3 AND TARGET race AND NOT FERRY_SANITIZE)
  ferry_add_test(bench.race TIMEOUT 300
    COMMAND ${PYTHON3} -B ${PROJECT_SOURCE_DIR}/benchmarks/race/test_race.py ${PROJECT_BINARY_DIR}
            $<TARGET_FILE:ferry-wrong-sum>)
endif()
