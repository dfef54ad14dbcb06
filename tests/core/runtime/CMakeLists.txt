# Matching and waiting, over inmem.

foreach(program busy_core matching)
  ferry_add_test_program(runtime-${program} ${program}.c)
  add_dependencies(runtime-${program} ferry-inmem)
endforeach()
ferry_add_test(runtime.matching LABELS asan ENVIRONMENT FERRY_BACKEND=inmem COMMAND runtime-matching)

target_sources(runtime-busy_core PRIVATE ../../plugins/inmem/cores.c)
set_target_properties(runtime-busy_core PROPERTIES ENABLE_EXPORTS ON)
ferry_add_test(runtime.busy_core ENVIRONMENT FERRY_BACKEND=inmem PRETENDED_CORES=64
               COMMAND runtime-busy_core)
