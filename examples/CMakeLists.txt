# Each folder is one example.
file(GLOB examples CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(example IN LISTS examples)
  get_filename_component(folder ${example} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
