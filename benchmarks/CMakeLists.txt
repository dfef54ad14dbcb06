# scripts/race builds the same source against each MPI, with the same optimisation.
add_executable(race race.c)
ferry_strict(race)
target_compile_options(race PRIVATE -O3)
target_link_libraries(race PRIVATE ferry)
set_target_properties(race PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
