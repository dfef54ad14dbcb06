# The device plugin. nvcc builds only the kernels, into an image that the driver loads; the rest is
# C, and links nothing of CUDA's.

find_package(CUDAToolkit 12.4 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  ferry_missing(CUDA "nvcc 12.4 or later")
  return()
endif()

# Later GPUs compile the PTX. Code for sm_100 needs nvcc 12.8.
set(architectures 80 90)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures 100)
endif()
set(FERRY_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPUs to assemble the kernels for")
set(targets --generate-code=arch=compute_90,code=compute_90)
foreach(architecture IN LISTS FERRY_CUDA_ARCHITECTURES)
  if(architecture LESS 90)
    list(APPEND targets --generate-code=arch=compute_80,code=sm_${architecture})
  else()
    list(APPEND targets --generate-code=arch=compute_90,code=sm_${architecture})
  endif()
endforeach()
if(FERRY_WERROR)
  list(APPEND targets --Werror=all-warnings)
endif()

# What the assembler says of each kernel is kept, for the test that none spills a register.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS kernels/*)
set(kernels ${CMAKE_CURRENT_SOURCE_DIR}/kernels)
set(images)
foreach(name kernels link_check mailboxes)
  add_custom_command(
    OUTPUT ${name}.fatbin ${name}.log
    COMMAND sh -c "\"$@\" >${name}.log 2>&1 || { cat ${name}.log; exit 1; }" sh
            ${CUDAToolkit_NVCC_EXECUTABLE} --fatbin --std=c++17 --resource-usage ${targets}
            -I${kernels} -I${kernels}/gpu ${kernels}/${name}.cu -o ${name}.fatbin
    DEPENDS ${kernel_sources}
    COMMENT "Building ${name}.cu for the GPU"
    VERBATIM)
  list(APPEND images ${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin)
endforeach()
set_source_files_properties(image.c PROPERTIES
  OBJECT_DEPENDS "${images}"
  COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_BINARY_DIR};-fno-lto")

file(GLOB sources CONFIGURE_DEPENDS *.c)
ferry_add_plugin(cudasym ${sources})
target_include_directories(ferry-cudasym SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(ferry-cudasym PRIVATE ferry Threads::Threads ${CMAKE_DL_LIBS} m)
