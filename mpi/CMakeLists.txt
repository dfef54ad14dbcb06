# The MPI library, which has MPICH's ABI over Ferry's public interface alone, and the commands that
# build and start its programs. It has a folder of its own, so that only they find it.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE counted CONFIGURE_DEPENDS counted.c)
add_library(ferrympi SHARED ${sources} $<TARGET_OBJECTS:ferrympi-wide>)
add_library(Ferry::mpi ALIAS ferrympi)
add_library(ferrympi-wide OBJECT ${counted})
target_compile_definitions(ferrympi-wide PRIVATE WIDE_COUNTS)
foreach(target ferrympi ferrympi-wide)
  ferry_strict(${target})
  target_compile_options(${target} PRIVATE -fno-plt -fno-semantic-interposition)
  target_compile_definitions(${target} PRIVATE FERRY_RELEASE="${PROJECT_VERSION}")
  target_include_directories(${target} PRIVATE .
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/ferry/mpi> $<INSTALL_INTERFACE:include/ferry/mpi>)
  target_link_libraries(${target} PUBLIC ferry PRIVATE Threads::Threads)
endforeach()
# Its calls of its own functions must not reach another MPI in the process.
target_link_options(ferrympi PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(ferrympi PROPERTIES EXPORT_NAME mpi OUTPUT_NAME mpi SOVERSION 12
                      INSTALL_RPATH "$ORIGIN/.." LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ferry-mpi)
install(TARGETS ferrympi EXPORT Ferry LIBRARY DESTINATION lib/ferry-mpi)

# Debian's name for MPICH's library. It is an empty library that needs the real one, and no link,
# since the dynamic linker knows a loaded library by the one name inside it.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(ferrympi-mpich SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
target_link_libraries(ferrympi-mpich PRIVATE -Wl,--no-as-needed $<TARGET_FILE:ferrympi>)
add_dependencies(ferrympi-mpich ferrympi)
set_target_properties(ferrympi-mpich PROPERTIES OUTPUT_NAME mpich SOVERSION 12 INSTALL_RPATH "$ORIGIN"
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ferry-mpi)
ferry_fix_run_path(ferrympi-mpich)
install(TARGETS ferrympi-mpich LIBRARY DESTINATION lib/ferry-mpi)

set(bin ${PROJECT_BINARY_DIR}/bin)
function(ferry_add_wrapper name language variable compiler)
  configure_file(compile.sh.in ${bin}/${name} @ONLY)
  install(PROGRAMS ${bin}/${name} DESTINATION bin)
endfunction()
ferry_add_wrapper(ferry-mpicc c FERRY_CC cc)
ferry_add_wrapper(ferry-mpicxx c++ FERRY_CXX c++)
ferry_add_wrapper(ferry-mpifort fortran FERRY_FC gfortran)

# The commands' usual names, for a build system that is given this folder's parent as its MPI.
set(usual ${PROJECT_BINARY_DIR}/lib/ferry-mpi/bin)
file(MAKE_DIRECTORY ${usual})
foreach(link mpicc=cc mpicxx=cxx mpic++=cxx mpifort=fort mpif90=fort mpif77=fort mpiexec=exec mpirun=exec)
  string(REPLACE = ";" link ${link})
  list(POP_FRONT link name)
  file(CREATE_LINK ../../../bin/ferry-mpi${link} ${usual}/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${usual} DESTINATION lib/ferry-mpi)

# The wrappers look for the headers beside bin/, in the build folder too.
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/ferry ${PROJECT_BINARY_DIR}/include/ferry SYMBOLIC)
endif()
