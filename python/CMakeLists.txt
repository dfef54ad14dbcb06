# The C module of the Python package. pip builds it; any other build only lets the linters see it.

if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
elseif(FERRY_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS core/*.c)
add_library(ferry-python MODULE ${sources})
ferry_strict(ferry-python)
ferry_optimize_whole(ferry-python)
ferry_fix_run_path(ferry-python)
target_link_libraries(ferry-python PRIVATE ferry Python::Module)
set_target_properties(ferry-python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} INSTALL_RPATH "$ORIGIN/lib")
if(NOT SKBUILD)
  set_target_properties(ferry-python PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

install(TARGETS ferry-python LIBRARY DESTINATION .)
# A wheel holds a copy in place of each link, so the library's own file is named as its soname.
set_target_properties(ferry PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})

# A command finds the rest by its own place, so a link to one becomes a script, and no copy.
install(CODE [[
  file(GLOB links "${CMAKE_INSTALL_PREFIX}/lib/ferry-mpi/bin/*")
  foreach(link IN LISTS links)
    file(READ_SYMLINK "${link}" command)
    file(REMOVE "${link}")
    file(WRITE "${link}" "#!/bin/sh\nexec \"$(dirname \"$0\")/${command}\" \"$@\"\n")
    file(CHMOD "${link}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                     WORLD_READ WORLD_EXECUTE)
  endforeach()]])
