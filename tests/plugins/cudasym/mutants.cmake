# Each mutant is one kernel, or the gates, with one safeguard taken out. Its test passes only if
# the suite then fails in the way that the safeguard prevents, which shows both that the safeguard
# is needed and that the simulation would notice such a fault.

file(READ ${kernels}/protocol.h protocol)
set(wrong "of [0-9]+ bytes, has [0-9]+ wrong")
set(stray "is misaligned|is out of bounds|has not been given access")
set(stuck "did not arrive in time")

# Writes the plugin's `file` to `folder`, changed.
function(mutate file text replacement folder)
  set(source ${PROJECT_SOURCE_DIR}/plugins/cudasym/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} original)
  string(REPLACE "${text}" "${replacement}" mutated "${original}")
  if(mutated STREQUAL original)
    message(FATAL_ERROR "A mutant is out of date: ${file} has no '${text}'")
  endif()
  get_filename_component(name ${file} NAME)
  file(WRITE ${folder}/mutated "${mutated}")
  configure_file(${folder}/mutated ${folder}/${name} COPYONLY)
endfunction()

# add_mutant(NAME FILE "text" "replacement" CASE [SHOWS regex] [ENVIRONMENT ...])
# CASE is the suite's, or with no dot a test of stalls.c. The kernel is the one that a case of
# kernels.c names, or else the exchange.
function(add_mutant name file text replacement case)
  cmake_parse_arguments(PARSE_ARGV 5 arg "" SHOWS ENVIRONMENT)
  if(NOT arg_SHOWS)
    set(arg_SHOWS "${wrong}")
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/mutants/${name})
  file(MAKE_DIRECTORY ${folder})
  file(GLOB sources ${kernels}/*.cuh)
  list(REMOVE_ITEM sources ${kernels}/${file})
  foreach(source IN LISTS sources)
    configure_file(${source} ${folder}/ COPYONLY)
  endforeach()
  mutate(kernels/${file} "${text}" "${replacement}" ${folder})

  set(entry DEFINE_EXCHANGE)
  if(case MATCHES "^kernels.([a-z_]+)_([A-Z].*)")
    string(REGEX MATCH "\\(${CMAKE_MATCH_1}, ${CMAKE_MATCH_2}, [^)]*\\)" row "${protocol}")
    set(entry DEFINE_KERNEL${row})
  endif()
  file(CONFIGURE OUTPUT ${folder}/mutant.cu CONTENT "#include \"entry.cuh\"\n${entry}\n")

  set(program gpu-stalls)
  if(case MATCHES "\\.")
    set(program gpu-conformance ${small} --set=cudasym.timeout=200ms --limit 35 --threads 4,3,2)
    list(APPEND arg_ENVIRONMENT STANDIN_CLOCK=engine) # so that a busy machine is not "stuck"
  endif()
  add_simulated_kernels(mutant-${name} -O0 ${folder}/mutant.cu)
  add_simulated_test(mutant.${name}
    ENVIRONMENT STANDIN_KERNELS=$<TARGET_FILE:mutant-${name}> ${arg_ENVIRONMENT}
    COMMAND ${program} ${case})
  set_tests_properties(cudasym.mutant.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${arg_SHOWS}")
endfunction()

# ---- Flagged words ----

add_mutant(no_second_flag flags.cuh
  " && slot.high >> 32 == flag" "" kernels.allreduce_AGxLL_R SHOWS "${wrong}|kernels disagree")
add_mutant(no_reset_of_low_latency_slots flags.cuh
  "post_word(slots + at, 0, flag)" "(void)slots, (void)flag" kernels.allgather_LL
  ENVIRONMENT STANDIN_LAPS=on)

# ---- The barrier kernels ----

add_mutant(no_release barrier.cuh "store_release(" "store_relaxed(" kernels.allreduce_RSxLD_AGxST)
add_mutant(no_acquire_on_entering bulk.cuh "await_words<ACQUIRE>(" "await_words("
  kernels.reduce_scatter_LD SHOWS "before any acquire" ENVIRONMENT STANDIN_CACHES=stale)
# This barrier comes early instead. With none, the addresses would keep their flag.
add_mutant(no_exit_barrier bulk.cuh "run<Pattern, Reach>(call, whole);"
  "barrier<Reach>(call, counters); run<Pattern, Reach>(call, whole); return true;" kernels.bcast_ST)
# A rank that reads an old address uses it, or takes another route than its peers.
add_mutant(no_new_flag_on_addresses bulk.cuh
  "counters.unicast + counters.multicast + 1" "1" kernels.reduce_LD
  SHOWS "${wrong}|${stray}|${stuck}")
add_mutant(no_comparing_of_alignments bulk.cuh
  "% PACK_BYTES == 0;" "% 1 == 0;" kernels.reduce_scatter_LD SHOWS "${stray}")
add_mutant(no_comparing_of_places bulk.cuh
  "Reach == UNICAST || theirs == UNTOUCHED" "theirs != 1" kernels.reduce_scatter_LDMC
  SHOWS "${wrong}|${stray}")
add_mutant(no_barrier_after_copying_in bulk.cuh
  "!barrier<Reach>(call, counters)) /* all tiles are in */" "!block_agrees(true))"
  kernels.allreduce_RSxLDMC_AGxSTMC)
add_mutant(no_barrier_before_copying_out bulk.cuh
  "!barrier<Reach>(call, counters)) /* all have finished with them */" "!block_agrees(true))"
  kernels.reduce_LD)
add_mutant(no_barrier_between_tiles bulk.cuh
  "Pattern == ALLGATHER && at +" "false && at +" kernels.allgather_ST)
add_mutant(no_sync_between_tiles bulk.cuh
  "if (copies_in && copies_out)" "if (false)" kernels.allreduce_RSxLD_AGxST)
add_mutant(no_sync_after_listing_scratch bulk.cuh
  "block_agrees(true);\n    ROLLED" "" kernels.allgather_ST SHOWS "${wrong}|${stray}")
add_mutant(no_barrier_in_an_idle_block bulk.cuh
  ">= call.bytes)\n        return barrier<Reach>(call, counters);" ">= call.bytes) return true;"
  kernels.allgather_ST SHOWS "${wrong}|${stray}|${stuck}")

# ---- The exchange ----

add_mutant(no_wait_for_acks exchange.cuh
  "await_epoch(end.call, end.ack_in(end.own), message - 2, end.peer)" true
  exchanges.a_sender_waits_for_its_slots SHOWS "${wrong}|${stuck}")
add_mutant(no_reset_of_eager_slots exchange.cuh
  ">= INT32_MAX - 1" "> INT32_MAX" exchanges.a_sender_waits_for_its_slots)
add_mutant(no_wait_before_ack exchange.cuh "const bool matches ="
  "store_relaxed(end.ack_in(end.theirs), message); const bool matches ="
  exchanges.a_sender_waits_for_its_slots SHOWS "${wrong}|${stuck}")
add_mutant(no_sync_after_reset exchange.cuh
  "message, end.crew);\n        end.agrees(true);" "message, end.crew);"
  exchanges.a_sender_waits_for_its_slots SHOWS "${wrong}|${stuck}")
add_mutant(no_wait_for_cts exchange.cuh "const bool clear ="
  "target[0] = UNREACHABLE; const bool clear = at > 0 ? (++end.counts.pieces, true) :"
  exchanges.alltoallv)
# A slow warp either stores its bytes late, or misses its CTS, which the next one has replaced.
add_mutant(no_sync_before_fin exchange.cuh "!end.agrees(clear)" "!clear" exchanges.alltoallv
  SHOWS "${wrong}|${stuck}")
add_mutant(no_release_of_fin exchange.cuh "store_release(" "store_relaxed(" exchanges.alltoallv)
add_mutant(no_wait_for_fin exchange.cuh
  "await_epoch(end.call, fin, end.counts.pieces, end.peer)"
  "await_epoch(end.call, fin, end.counts.pieces - (target != UNREACHABLE), end.peer)"
  exchanges.alltoallv)
add_mutant(no_sync_after_fin exchange.cuh "!end.agrees(well)" "!well" exchanges.alltoallv)
add_mutant(no_sync_before_cts exchange.cuh
  "end.agrees(true); /* the tile is free */" "" exchanges.alltoallv)
add_mutant(no_wait_for_sent_bytes exchange.cuh
  ".low - end.counts.swapped) < 0" ".low - end.counts.swapped) == INT64_MIN"
  exchanges.alltoallv_in_place)
add_mutant(no_sync_before_releasing_sent_bytes exchange.cuh
  "end.agrees(true); /* all words have been read */" "{}" exchanges.alltoallv_in_place)
add_mutant(no_greeting_in_an_exchange exchange.cuh
  "well = await_greeting(call, counters, spin);" "(void)spin;"
  exchanges.a_barrier_holds_the_stream_and_the_host SHOWS "cuStreamQuery")
add_mutant(no_comparing_of_envelopes exchange.cuh
  "rts[1] != portion.envelope" "(rts[1] = portion.envelope) == 1" faults.mismatch_in_a_message
  SHOWS "${stuck}")
add_mutant(no_stay_for_a_sender exchange.cuh "if (target != UNREACHABLE)" "if (false)" sender_resumes
  SHOWS "later.i. == values.i." ENVIRONMENT ${forced})

# ---- The mailboxes' gates, which the host enqueues ----

function(add_gate_mutant name text replacement)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/mutants/${name})
  mutate(gates.c "${text}" "${replacement}" ${folder})
  add_library(mutant-${name} MODULE ${folder}/gates.c
              "$<FILTER:$<TARGET_OBJECTS:ferry-cudasym>,EXCLUDE,/gates[.]c>")
  add_dependencies(mutant-${name} ferry-cudasym)
  set_target_properties(mutant-${name} PROPERTIES OUTPUT_NAME ferry-cudasym
                                                  LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_include_directories(mutant-${name} PRIVATE ${kernels}/.. ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(mutant-${name} PRIVATE ferry Threads::Threads ${CMAKE_DL_LIBS} m)
  add_simulated_test(mutant.${name} ENVIRONMENT FERRY_PLUGIN_PATH=${folder}
    COMMAND gpu-conformance ${small} --set=cudasym.mailboxes=on --threads 4,3,2 exchanges.alltoallv)
  set_tests_properties(cudasym.mutant.${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "${wrong}|kernels disagree")
endfunction()

add_gate_mutant(no_wait_for_a_full_mailbox "if (peers == 0)" "if (peers == 0 || kind == GATE_FULL)")
add_gate_mutant(no_wait_for_an_empty_mailbox "if (peers == 0)"
  "if (peers == 0 || kind == GATE_EMPTY)")
add_gate_mutant(no_closing_of_gates "[kind][peer]), 0)" "[kind][peer]), 1)")
