# Each mutant is the kernels' source with one safeguard taken out. Its test passes only if the suite
# then finds a wrong result, which shows that the simulation would notice such a fault.

# add_mutant(NAME FILE "text" "replacement" CASE [ENVIRONMENT ...])
function(add_mutant name file text replacement case)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/mutants/${name})
  file(MAKE_DIRECTORY ${folder})
  file(GLOB sources ${kernels}/*.cuh ${kernels}/kernels.cu)
  list(REMOVE_ITEM sources ${kernels}/${file})
  foreach(source IN LISTS sources)
    configure_file(${source} ${folder}/ COPYONLY)
  endforeach()

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernels}/${file})
  file(READ ${kernels}/${file} original)
  string(REPLACE "${text}" "${replacement}" mutated "${original}")
  if(mutated STREQUAL original)
    message(FATAL_ERROR "The mutant ${name} is out of date: ${file} has no '${text}'")
  endif()
  file(WRITE ${folder}/mutated "${mutated}")
  configure_file(${folder}/mutated ${folder}/${file} COPYONLY)

  add_simulated_kernels(mutant-${name} -O0 ${folder}/kernels.cu)
  add_simulated_test(mutant.${name}
    ENVIRONMENT STANDIN_KERNELS=$<TARGET_FILE:mutant-${name}> ${ARGN}
    COMMAND gpu-conformance ${small} --set=cudasym.timeout=2s --threads 4,3,2 kernels.${case})
  set_tests_properties(cudasym.mutant.${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "a->result, of [0-9]+ bytes, has [0-9]+ wrong")
endfunction()

# This barrier comes early instead. With none, ranks would also take different routes and time out.
add_mutant(no_exit_barrier bulk.cuh "run<Pattern, Reach>(call, whole);"
  "barrier<Reach>(call, counters); run<Pattern, Reach>(call, whole); return true;" allgather_ST)
add_mutant(no_barrier_after_copying_in bulk.cuh
  "if (!barrier<Reach>(call, counters)) /* all tiles are in */" "if (!block_agrees(true))"
  allreduce_RSxLDMC_AGxSTMC)
add_mutant(no_release barrier.cuh "store_release(" "store_relaxed(" allreduce_RSxLD_AGxST)
add_mutant(no_comparing_of_places bulk.cuh
  "theirs.low == call.in_place" "theirs.low != NO_PLACE" reduce_scatter_LD)
add_mutant(no_second_flag low_latency.cuh
  "!has_arrived(slots[rank], epoch)" "slots[rank].low >> 32 != epoch" allreduce_AGxLL_R)
add_mutant(no_clearing_at_the_wrap low_latency.cuh
  "store_pack_relaxed(half + at, Pack{})" "(void)half" allgather_LL STANDIN_LAPS=on)
