if(NOT TARGET ferry-cudasym)
  return()
endif()
find_package(CUDAToolkit REQUIRED QUIET)

add_executable(gpu_average gpu_average.c)
ferry_strict(gpu_average)
target_link_libraries(gpu_average PRIVATE Ferry::ferry CUDA::cuda_driver)
