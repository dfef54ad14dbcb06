# gpu-bench times cudasym's kernels beside baselines, and gpu-race every call beside NCCL.
# scripts/test-gpu runs both.
if(NOT TARGET ferry-cudasym)
  return()
endif()
find_package(CUDAToolkit REQUIRED QUIET)
set(kernels ${PROJECT_SOURCE_DIR}/plugins/cudasym/kernels)

add_custom_command(
  OUTPUT baselines.fatbin
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --fatbin
          --generate-code=arch=compute_80,code=[sm_80,sm_90,compute_80]
          -I${kernels} -I${kernels}/gpu ${CMAKE_CURRENT_SOURCE_DIR}/baselines.cu
          -o baselines.fatbin
  DEPENDS baselines.cu ${kernels}/protocol.h ${kernels}/gpu/machine.cuh
  VERBATIM)
add_executable(gpu-bench bench.c contenders.c baselines.fatbin)
add_dependencies(gpu-bench ferry-cudasym ferry-inmem)
target_include_directories(gpu-bench PRIVATE ${kernels})
target_compile_definitions(gpu-bench PRIVATE BASELINES="${CMAKE_CURRENT_BINARY_DIR}/baselines.fatbin")
target_link_libraries(gpu-bench PRIVATE ferry CUDA::cuda_driver Threads::Threads)

add_executable(gpu-race race.c race_ferry.c race_nccl.c)
add_dependencies(gpu-race ferry-cudasym ferry-nccl ferry-inmem)
target_include_directories(gpu-race PRIVATE ${PROJECT_SOURCE_DIR}/plugins/nccl)
target_link_libraries(gpu-race PRIVATE ferry CUDA::cuda_driver Threads::Threads ${CMAKE_DL_LIBS})
