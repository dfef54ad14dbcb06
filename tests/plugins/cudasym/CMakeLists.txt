# The device plugin's tests. The programs are linked to the CUDA driver by name: ctest gives them the
# stand-in, which needs no GPU, and scripts/test-gpu the real one.

if(NOT TARGET ferry-cudasym)
  return()
endif()
find_package(CUDAToolkit REQUIRED QUIET)
enable_language(CXX)
set(kernels ${PROJECT_SOURCE_DIR}/plugins/cudasym/kernels)
set(benchmark ${PROJECT_SOURCE_DIR}/benchmarks/cudasym)
set(standin_folder ${PROJECT_BINARY_DIR}/tests/standin)

# ---- The stand-in. Sanitizers cannot follow its fibers, and watch the plugin alone. ----

function(add_simulated_kernels name optimization)
  add_library(${name} MODULE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  set_target_properties(${name} PROPERTIES CXX_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY ${standin_folder})
  target_compile_options(${name} PRIVATE -xc++ ${optimization} -g1 -fno-sanitize=all -fno-exceptions
                                         -ffp-contract=off)
  target_include_directories(${name} PRIVATE standin ${kernels})
endfunction()
add_simulated_kernels(simulated-kernels -O1 ${kernels}/kernels.cu ${kernels}/link_check.cu
                      ${kernels}/mailboxes.cu ${benchmark}/baselines.cu)

file(GLOB sources CONFIGURE_DEPENDS standin/*.c)
add_library(standin SHARED ${sources})
add_dependencies(standin simulated-kernels)
set_target_properties(standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                         LIBRARY_OUTPUT_DIRECTORY ${standin_folder})
target_compile_options(standin PRIVATE -O2 -fno-sanitize=all)
target_compile_definitions(standin PRIVATE USUAL_KERNELS="$<TARGET_FILE:simulated-kernels>")
target_include_directories(standin PRIVATE ${kernels})
target_include_directories(standin SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(standin PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_options(standin PRIVATE LINKER:-Bsymbolic-functions)

# ---- The programs ----

function(add_gpu_program name driver)
  ferry_add_test_program(${name} ${ARGN})
  add_dependencies(${name} ferry-cudasym ferry-inmem)
  target_include_directories(${name} PRIVATE . ${benchmark})
  target_link_libraries(${name} PRIVATE ${driver})
endfunction()

file(GLOB cases CONFIGURE_DEPENDS cases/*.c)
add_gpu_program(gpu-conformance CUDA::cuda_driver rig.c ${cases})
target_link_libraries(gpu-conformance PRIVATE conformance-suite)
add_gpu_program(gpu-killed-peer CUDA::cuda_driver killed_peer.c)
add_gpu_program(gpu-stalls standin stalls.c)
foreach(subject exposure multicast sharing)
  add_gpu_program(gpu-${subject} standin ${subject}.c)
endforeach()
add_gpu_program(gpu-setup standin setup.c)
add_dependencies(gpu-setup ferry-recorder)
target_compile_definitions(gpu-setup PRIVATE RECORDER="$<TARGET_FILE:ferry-recorder>")

# ---- The tests ----

function(add_simulated_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LABELS;ENVIRONMENT;COMMAND")
  ferry_add_test(cudasym.${name} LABELS ${arg_LABELS} COMMAND ${arg_COMMAND}
                 ENVIRONMENT LD_LIBRARY_PATH=${standin_folder} FERRY_DEFAULT_DEVICES=cudasym
                             ${arg_ENVIRONMENT})
endfunction()

# Few threads and little scratch, so that short data takes many epochs and tiles.
set(small --set=cudasym.max_blocks=3 --set=cudasym.blocks=3 --set=cudasym.warps=1
          --set=cudasym.scratch=8K --max-bytes 20000)
set(own_cases kernels.* exchanges.* streams.* devices.* faults.*)
list(TRANSFORM own_cases PREPEND --skip= OUTPUT_VARIABLE not_own_cases)

foreach(ranks 2 3 4 8)
  add_simulated_test(kernels.${ranks} ENVIRONMENT STANDIN_SEED=${ranks} STANDIN_CACHES=stale
    COMMAND gpu-conformance ${small} --threads ${ranks} kernels.*_[ALRS]* kernels.survive_*)
  add_simulated_test(exchanges.${ranks} ENVIRONMENT STANDIN_SEED=${ranks}
    COMMAND gpu-conformance ${small} --threads ${ranks} exchanges.*)
endforeach()
add_simulated_test(kernels.laps ENVIRONMENT STANDIN_LAPS=on
  COMMAND gpu-conformance ${small} --threads 3 kernels.*LL*)
add_simulated_test(kernels.rounding
  COMMAND gpu-conformance ${small} --threads 1,2,3 kernels.round_as_the_host_does)

# The whole suite's collectives and reductions, with each family of kernels forced in turn.
function(add_family name allreduce allgather reduce_scatter reduce bcast memory)
  add_simulated_test(conformance.${name} ENVIRONMENT GPU_TEST_MEMORY=${memory} GPU_TEST_MIB=1
    COMMAND gpu-conformance ${small} --threads 2,3,4,8 --sample 6
            --set=cudasym.allreduce=${allreduce} --set=cudasym.allgather=${allgather}
            --set=cudasym.reduce_scatter=${reduce_scatter} --set=cudasym.reduce=${reduce}
            --set=cudasym.bcast=${bcast}
            --skip=reductions.reproducible_bits collectives.* reductions.*)
endfunction()
add_family(low_latency AGxLL_R LL LL LL LL plain)
add_family(low_latency_multicast AGxLLMC_R LLMC LL LL LL plain)
add_family(barriers RSxLD_AGxST ST LD LD ST window)
add_family(barriers_multicast RSxLDMC_AGxSTMC STMC LDMC LD ST window)

# The rest has the model's own picks.
set(modest --set=cudasym.max_blocks=2 --set=cudasym.scratch=64K --max-bytes 40000)
add_simulated_test(conformance.all LABELS asan
  COMMAND gpu-conformance ${modest} --threads 1,3 --sample 2 ${not_own_cases})
add_simulated_test(conformance.staged LABELS asan
  COMMAND gpu-conformance ${modest} --set=cudasym.direct=off --threads 3 --sample 8
          collectives.* windows.* devices.*)
add_simulated_test(conformance.checked LABELS asan
  COMMAND gpu-conformance ${modest} --set=check=on --set=timeout=20s --threads 3
          outstanding.starting_never_blocks)
add_simulated_test(conformance.with_timeout ENVIRONMENT GPU_TEST_MEMORY=window
  COMMAND gpu-conformance ${modest} --set=timeout=60s --threads 3 --sample 8 windows.* devices.*)
add_simulated_test(two_hosts ENVIRONMENT FERRY_BACKEND=inmem,socket
  COMMAND gpu-conformance ${modest} --hosts 0,1,1 --threads 3 --sample 8
          collectives.every_form messages.between_all_pairs devices.*)
add_simulated_test(streams LABELS asan
  COMMAND gpu-conformance ${modest} --threads 1,3 streams.* devices.* exchanges.*)
add_simulated_test(one_gpu ENVIRONMENT GPU_TEST_SHARE=on
  COMMAND gpu-conformance ${modest} --threads 4 streams.* devices.* kernels.allreduce_RSxLD_AGxST
          kernels.bcast_ST exchanges.* faults.a_freed*)
add_simulated_test(one_queue ENVIRONMENT STANDIN_QUEUES=1
  COMMAND gpu-conformance ${modest} --set=cudasym.timeout=20s --threads 3 streams.* devices.*
          faults.no_message*)
add_simulated_test(paced ENVIRONMENT GPU_TEST_SHARE=on STANDIN_CONNECTIONS=32
  COMMAND gpu-conformance ${modest} --set=cudasym.pacing=on --threads 3 --sample 4
          collectives.* groups.*)
add_simulated_test(mailboxes LABELS asan
  COMMAND gpu-conformance ${small} --set=cudasym.mailboxes=on --threads 3,8 --sample 8
          collectives.* reductions.* exchanges.alltoallv*)
add_simulated_test(mailboxes.faults
  COMMAND gpu-conformance ${modest} --set=cudasym.mailboxes=on --threads 3 streams.*
          faults.timeout_in_low_latency faults.timeout_of_* faults.mismatch_in_*
          faults.mismatch_with_* faults.abort_* faults.a_freed* faults.host_memory*)
add_simulated_test(faults LABELS asan COMMAND gpu-conformance ${modest} --threads 3 faults.*)
foreach(kernel RSxLD_AGxST RSxLDMC_AGxSTMC)
  set(forced FERRY_CUDASYM_ALLREDUCE=${kernel} FERRY_CUDASYM_BLOCKS=1 FERRY_CUDASYM_WARPS=1)
  add_simulated_test(stalled_peer.${kernel} ENVIRONMENT ${forced} COMMAND gpu-stalls kernel_resumes)
endforeach()
add_simulated_test(stalled_peer.killed ENVIRONMENT ${forced} COMMAND gpu-stalls kernel_is_killed)
add_simulated_test(stalled_peer.timeout ENVIRONMENT ${forced} FERRY_TIMEOUT=5s
  COMMAND gpu-stalls kernel_resumes)
add_simulated_test(stalled_sender ENVIRONMENT ${forced} COMMAND gpu-stalls sender_resumes)
add_simulated_test(stalled_start ENVIRONMENT ${forced} COMMAND gpu-stalls kernel_stalls_at_its_start)
add_simulated_test(stalled_puts ENVIRONMENT FERRY_CUDASYM_TIMEOUT=100ms COMMAND gpu-stalls puts_stall)
add_simulated_test(stalled_puts.timeout ENVIRONMENT FERRY_TIMEOUT=5s COMMAND gpu-stalls puts_stall)
add_simulated_test(processes
  COMMAND ${PROJECT_BINARY_DIR}/bin/ferry run -n 2 $<TARGET_FILE:gpu-conformance> ${modest}
          kernels.allreduce_* exchanges.* streams.* devices.*)
add_simulated_test(processes.exposed ENVIRONMENT GPU_TEST_MEMORY=exposed
  COMMAND ${PROJECT_BINARY_DIR}/bin/ferry run -n 3 $<TARGET_FILE:gpu-conformance> ${modest}
          --sample 4 collectives.every_form collectives.in_place groups.a_ring* windows.*)
# With 4 GPUs it has ranks on their own GPUs, sharing several, and sharing one. It also runs the
# killed peer, the example and the benchmark.
ferry_add_test(cudasym.script TIMEOUT 300 ENVIRONMENT STANDIN_GPUS=4
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/test-gpu --simulated --built ${PROJECT_BINARY_DIR})
# It checks every result that it times.
set(bench ${PROJECT_BINARY_DIR}/bin/ferry bench --memory device --bytes 32K --time 1)
add_simulated_test(ferry_bench ENVIRONMENT FERRY_CUDASYM_MAX_BLOCKS=2
  COMMAND ${bench} --call allreduce,bcast,pingpong)
add_simulated_test(ferry_bench_threads ENVIRONMENT FERRY_CUDASYM_MAX_BLOCKS=2 STANDIN_GPUS=1
  COMMAND ${bench} --threads --ranks 3 --call iallgather,reduce_scatter)

foreach(subject setup exposure multicast sharing)
  add_simulated_test(${subject} LABELS asan COMMAND gpu-${subject})
endforeach()

add_simulated_test(no_gpu ENVIRONMENT STANDIN_GPUS=0 COMMAND ${PROJECT_BINARY_DIR}/bin/ferry info)
set_tests_properties(cudasym.no_gpu PROPERTIES
                     PASS_REGULAR_EXPRESSION "the CUDA driver does not start .CUDA_ERROR_NO_DEVICE")
# The loader stops at a file of the driver's name that is no library, even where there is a driver.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/no-driver/libcuda.so.1 "")
ferry_add_test(cudasym.no_driver ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/no-driver
               COMMAND ${PROJECT_BINARY_DIR}/bin/ferry info)
set_tests_properties(cudasym.no_driver PROPERTIES PASS_REGULAR_EXPRESSION "there is no CUDA driver")

list(JOIN FERRY_CUDA_ARCHITECTURES , architectures)
ferry_add_test(cudasym.spills
  COMMAND ${CMAKE_COMMAND} -DLOG=${PROJECT_BINARY_DIR}/plugins/cudasym/kernels.log
          -DARCHITECTURES=${architectures} -P ${CMAKE_CURRENT_SOURCE_DIR}/spills.cmake)

if(NOT FERRY_SANITIZE)
  include(mutants.cmake)
endif()
