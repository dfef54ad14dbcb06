# What inmem does beyond the conformance suite: who copies, and what happens in mid-copy.

foreach(part autotune copy queue)
  ferry_add_test_program(inmem-${part} ${part}.c ${PROJECT_SOURCE_DIR}/plugins/inmem/${part}.c
                                       ${PROJECT_SOURCE_DIR}/plugins/inmem/copy.c)
  target_include_directories(inmem-${part} PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
  ferry_add_test(inmem.${part} LABELS asan tsan COMMAND inmem-${part})
endforeach()

# kernel.c stands in for the kernel's calls, so the plugin must find its symbols.
foreach(program copies descriptors failures heap life_cycle limits mismatches refusals routes
                run_ahead slices wake_ups)
  ferry_add_test_program(inmem-${program} ${program}.c)
  add_dependencies(inmem-${program} ferry-inmem)
  set_target_properties(inmem-${program} PROPERTIES ENABLE_EXPORTS ON)
  ferry_add_test(inmem.${program} ENVIRONMENT FERRY_BACKEND=inmem COMMAND inmem-${program})
endforeach()
target_compile_definitions(inmem-mismatches PRIVATE CARD="$<TARGET_FILE:ferry-card>")
add_dependencies(inmem-mismatches ferry-card)
ferry_add_plugin(opener NO_INSTALL opener.c)
set_target_properties(ferry-opener PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ferry-opener PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(inmem-descriptors PRIVATE OPENER="$<TARGET_FILE:ferry-opener>")
add_dependencies(inmem-descriptors ferry-opener)
target_sources(inmem-copies PRIVATE cores.c kernel.c)
target_sources(inmem-failures PRIVATE cores.c kernel.c)
target_sources(inmem-heap PRIVATE cores.c kernel.c)
target_sources(inmem-refusals PRIVATE cores.c kernel.c)
set_tests_properties(inmem.heap inmem.life_cycle inmem.refusals PROPERTIES LABELS asan)
set_tests_properties(inmem.run_ahead PROPERTIES LABELS "asan;tsan")
target_sources(inmem-routes PRIVATE cores.c)
target_sources(inmem-run_ahead PRIVATE cores.c)

# The suite with a core for each rank, and limits so low that the timed route keeps changing.
add_executable(inmem-conformance ${PROJECT_SOURCE_DIR}/conformance/main_plain.c cores.c)
target_link_libraries(inmem-conformance PRIVATE conformance-suite)
set_target_properties(inmem-conformance PROPERTIES ENABLE_EXPORTS ON)
ferry_add_test(inmem.own_cores ENVIRONMENT FERRY_BACKEND=inmem PRETENDED_CORES=64
  COMMAND ${PROJECT_BINARY_DIR}/bin/ferry run -n 3 $<TARGET_FILE:inmem-conformance>
          --set=inmem.staged_limit=64 --set=inmem.cached_limit=2K --expect inmem --sample 2
          --max-bytes 300000 collectives.* reductions.* outstanding.*)

# With one early message a rank is crowded, so any send of a collective may have to wait.
ferry_add_test(inmem.held_back ENVIRONMENT FERRY_BACKEND=inmem
  COMMAND ${PROJECT_BINARY_DIR}/bin/ferry run -n 3 $<TARGET_FILE:conformance>
          --set=inmem.early_limit=1 --each-algorithm --sample 20
          --max-bytes 20000 outstanding.*)
