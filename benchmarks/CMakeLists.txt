set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(scaling scaling.c)
ferry_strict(scaling)
target_link_libraries(scaling PRIVATE ferry)

# It times the kernels themselves, which libferry does not export.
add_executable(reduce reduce.c)
target_link_libraries(reduce PRIVATE ferry-core)

# Each folder times one plugin or layer, and skips itself where that is not built.
file(GLOB subjects CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(subject IN LISTS subjects)
  get_filename_component(folder ${subject} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
