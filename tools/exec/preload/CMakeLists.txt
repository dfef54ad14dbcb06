# The libraries that ferry-mpiexec and `ferry exec` preload. Each has a soname of MPICH's, so the
# dynamic linker takes it for that library and searches no path of the program's. Each depends on
# Ferry's MPI library, which therefore comes last among the symbols: profiling layers still work.

# A sanitized library cannot be loaded into a shell, or into any other program that is not.
if(FERRY_SANITIZE)
  return()
endif()

# Never loaded: linking with it writes its soname as a dependency.
add_library(preload-target SHARED empty.c)
set_target_properties(preload-target PROPERTIES NO_SONAME ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/soname "-soname $ORIGIN/../ferry-mpi/libmpi.so.12")
target_link_options(preload-target PRIVATE LINKER:@${CMAKE_CURRENT_BINARY_DIR}/soname)

function(add_preload soname source)
  set(target preload-${soname})
  add_library(${target} MODULE ${source})
  ferry_strict(${target})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ferry-as-${soname}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ferry-preload
                        SKIP_BUILD_RPATH ON INSTALL_RPATH "" INSTALL_RPATH_USE_LINK_PATH OFF)
  target_link_options(${target} PRIVATE LINKER:-soname,${soname},--no-as-needed)
  target_link_libraries(${target} PRIVATE $<TARGET_FILE:preload-target> ${CMAKE_DL_LIBS})
  add_dependencies(${target} preload-target)
  add_dependencies(ferry-tools ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib/ferry-preload)
endfunction()
add_preload(libmpi.so.12 guard.c)
add_preload(libmpich.so.12 empty.c)
add_preload(libmpi.so empty.c)
