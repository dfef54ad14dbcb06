# Builds inside Ferry's tree, or copied out of it with ../socket, against an installed Ferry.
set(sources offload.c ../socket/mesh.c)
if(COMMAND ferry_add_plugin)
  ferry_add_plugin(offload NO_INSTALL ${sources})
  return()
endif()

cmake_minimum_required(VERSION 3.18)
project(FerryOffload LANGUAGES C)
find_package(Ferry 1.0 REQUIRED)
add_library(ferry-offload MODULE ${sources})
target_compile_definitions(ferry-offload PRIVATE _GNU_SOURCE)
target_link_libraries(ferry-offload PRIVATE Ferry::ferry)
set_target_properties(ferry-offload PROPERTIES C_VISIBILITY_PRESET hidden)
