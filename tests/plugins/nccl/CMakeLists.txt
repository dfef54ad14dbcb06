# The nccl plugin's tests. They run on the stand-ins for the driver and for NCCL, and
# scripts/test-gpu runs those that need no made-up fault on the real ones.

if(NOT TARGET ferry-nccl)
  return()
endif()
find_package(CUDAToolkit REQUIRED QUIET)
set(standin_folder ${PROJECT_BINARY_DIR}/tests/standin)

file(GLOB sources CONFIGURE_DEPENDS standin/*.c)
add_library(standin-nccl SHARED ${sources})
set_target_properties(standin-nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2
                                              LIBRARY_OUTPUT_DIRECTORY ${standin_folder})
target_compile_options(standin-nccl PRIVATE -O2 -fno-sanitize=all)
target_include_directories(standin-nccl PRIVATE ../cudasym/standin ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/plugins/nccl ${PROJECT_SOURCE_DIR}/conformance)
target_link_libraries(standin-nccl PRIVATE standin m)

add_gpu_program(nccl-faults CUDA::cuda_driver faults.c)
target_include_directories(nccl-faults PRIVATE ${PROJECT_SOURCE_DIR}/benchmarks/cudasym)
add_dependencies(nccl-faults ferry-nccl)
add_dependencies(gpu-conformance ferry-nccl)

function(add_nccl_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LABELS;ENVIRONMENT;COMMAND")
  ferry_add_test(nccl.${name} LABELS ${arg_LABELS} COMMAND ${arg_COMMAND}
                 ENVIRONMENT LD_LIBRARY_PATH=${standin_folder} STANDIN_GPUS=16 ${arg_ENVIRONMENT})
endfunction()

# The cases that are left out are cudasym's own, or expect what docs/nccl.md says is not so.
set(suite $<TARGET_FILE:gpu-conformance> --expect nccl --max-bytes 20000 --limit 40)
set(left_out kernels.* faults.* streams.* exchanges.a_refused_* exchanges.every_collective_is_captured
             outstanding.starting_never_blocks)
list(TRANSFORM left_out PREPEND --skip=)
add_nccl_test(conformance.one_host LABELS asan
  COMMAND ${suite} --backend nccl --threads 1,3 --sample 2 ${left_out})
add_nccl_test(conformance.nine_ranks
  COMMAND ${suite} --threads 9 --sample 8 collectives.every_* collectives.in_place groups.*
          reductions.every_type_and_operation)
add_nccl_test(conformance.two_hosts ENVIRONMENT FERRY_BACKEND=inmem,socket
  COMMAND ${suite} --hosts 0,1,1 --threads 3 --sample 4 collectives.* groups.* mismatch.*)
add_nccl_test(conformance.no_nvlink ENVIRONMENT STANDIN_PEER_ACCESS=off
  COMMAND ${PROJECT_BINARY_DIR}/bin/ferry run -n 2 ${suite} --sample 4 collectives.every_form
          groups.a_ring*)
add_nccl_test(streams LABELS asan
  COMMAND ${suite} --backend nccl --threads 3 streams.calls_* streams.the_stream_* streams.a_plan_*
          streams.a_graph_follows_* streams.a_graph_allocates_* streams.a_checked_*
          streams.a_staged_call_follows_*)
add_nccl_test(faults LABELS asan COMMAND nccl-faults)
ferry_add_test(nccl.script_survives COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/script_survives.sh ${PROJECT_BINARY_DIR})
