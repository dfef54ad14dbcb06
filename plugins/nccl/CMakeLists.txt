# The device plugin over NCCL. It loads the library at run time, and needs no header of NCCL's.
# cudasym stages what it declines, and shares its access to the driver.
if(NOT TARGET ferry-cudasym)
  return()
endif()
find_package(CUDAToolkit REQUIRED QUIET)

file(GLOB sources CONFIGURE_DEPENDS *.c)
ferry_add_plugin(nccl ${sources} ../cudasym/driver.c ../cudasym/order.c ../cudasym/shares.c)
target_include_directories(ferry-nccl SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(ferry-nccl PRIVATE ferry Threads::Threads ${CMAKE_DL_LIBS})
if(SKBUILD) # NVIDIA's wheels put the library there
  set_property(TARGET ferry-nccl APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../../../nvidia/nccl/lib")
endif()
