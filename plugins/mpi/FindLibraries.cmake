# Finds each kind of MPI through its compiler wrapper. FindMPI would stop at the first.
#
# For each KIND (openmpi, mpich, abi) in the global property FERRY_MPI_KINDS there is a target
# mpi-library-KIND, and the properties FERRY_MPI_WRAPPER_KIND, FERRY_MPI_LAUNCHER_KIND and
# FERRY_MPI_LIBRARY_KIND.

set(FERRY_MPI_WRAPPERS "" CACHE STRING "The mpicc of each MPI to build for; empty for all in PATH")

# Sets `includes`, `defines` and `libraries` to what the wrapper passes to the compiler.
function(ferry_mpi_read_flags wrapper)
  execute_process(COMMAND ${wrapper} -show OUTPUT_VARIABLE line ERROR_QUIET)
  separate_arguments(words UNIX_COMMAND "${line}")
  foreach(list includes defines folders names libraries)
    set(${list} "")
  endforeach()
  foreach(word IN LISTS words)
    if(word MATCHES "^-I(.+)")
      if(IS_DIRECTORY "${CMAKE_MATCH_1}")
        list(APPEND includes "${CMAKE_MATCH_1}")
      endif()
    elseif(word MATCHES "^-D(.+)")
      list(APPEND defines "${CMAKE_MATCH_1}")
    elseif(word MATCHES "^-L(.+)")
      list(APPEND folders "${CMAKE_MATCH_1}")
    elseif(word MATCHES "^-l(.+)")
      list(APPEND names "${CMAKE_MATCH_1}")
    endif()
  endforeach()
  # Whole paths, so that CMake gives the plugin a run path to a library outside the system's.
  foreach(name IN LISTS names)
    find_library(ferry_mpi_found ${name} HINTS ${folders} NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
    if(ferry_mpi_found)
      list(APPEND libraries "${ferry_mpi_found}")
    else()
      list(APPEND libraries ${name})
    endif()
    unset(ferry_mpi_found CACHE)
  endforeach()
  foreach(list includes defines libraries)
    set(${list} "${${list}}" PARENT_SCOPE)
  endforeach()
endfunction()

# Sets `kind` from what mpi.h defines, or to "" if there is no header of a real MPI.
function(ferry_mpi_read_kind includes defines)
  set(probe ${CMAKE_CURRENT_BINARY_DIR}/which-mpi.c)
  file(WRITE ${probe} "#include <mpi.h>\n")
  list(TRANSFORM includes PREPEND -I)
  list(TRANSFORM defines PREPEND -D)
  execute_process(COMMAND ${CMAKE_C_COMPILER} ${includes} ${defines} -E -dM ${probe}
                  OUTPUT_VARIABLE macros RESULT_VARIABLE failed ERROR_QUIET)
  if(failed OR macros MATCHES "#define FERRY_MPI ")
    set(kind "" PARENT_SCOPE)
  elseif(macros MATCHES "#define OPEN_MPI ")
    set(kind openmpi PARENT_SCOPE)
  elseif(macros MATCHES "#define MPICH_(NUM)?VERSION ")
    set(kind mpich PARENT_SCOPE)
  elseif(macros MATCHES "#define MPI_ABI_VERSION ")
    set(kind abi PARENT_SCOPE)
  else()
    set(kind "" PARENT_SCOPE)
  endif()
endfunction()

# Sets `library` to MPI's own among `libraries`, as in /usr/lib/libmpich.so.12: a name that needs no
# development package, and outlasts an update.
function(ferry_mpi_find_runtime libraries)
  list(FILTER libraries INCLUDE REGEX "/libmpi[^/]*$")
  list(POP_BACK libraries link)
  get_filename_component(file "${link}" REALPATH)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" library "${file}")
  if(NOT EXISTS "${library}")
    set(library "${file}")
  endif()
  set(library "${library}" PARENT_SCOPE)
endfunction()

set(wrappers ${FERRY_MPI_WRAPPERS})
if(NOT wrappers AND NOT CMAKE_CROSSCOMPILING)
  # The plain name comes first: it is the MPI of the module or environment that the user loaded.
  foreach(name mpicc mpicc.openmpi mpicc.mpich mpicc_abi)
    find_program(ferry_mpi_found ${name})
    if(ferry_mpi_found)
      list(APPEND wrappers "${ferry_mpi_found}")
    endif()
    unset(ferry_mpi_found CACHE)
  endforeach()
endif()

set(FERRY_MPI_KINDS "")
foreach(wrapper IN LISTS wrappers)
  ferry_mpi_read_flags(${wrapper})
  ferry_mpi_read_kind("${includes}" "${defines}")
  if(NOT kind OR NOT libraries)
    if(FERRY_MPI_WRAPPERS)
      message(FATAL_ERROR "'${wrapper} -show' does not lead to the header and library of Open MPI, "
                          "an MPICH or the standard ABI: check FERRY_MPI_WRAPPERS")
    endif()
  elseif(NOT kind IN_LIST FERRY_MPI_KINDS)
    list(APPEND FERRY_MPI_KINDS ${kind})
    string(REGEX REPLACE "mpicc(_abi)?([^/]*)$" "mpirun\\2" launcher "${wrapper}")
    add_library(mpi-library-${kind} INTERFACE IMPORTED GLOBAL)
    set_target_properties(mpi-library-${kind} PROPERTIES
      INTERFACE_INCLUDE_DIRECTORIES "${includes}" INTERFACE_COMPILE_DEFINITIONS "${defines}"
      INTERFACE_LINK_LIBRARIES "${libraries}")
    set_property(GLOBAL PROPERTY FERRY_MPI_WRAPPER_${kind} "${wrapper}")
    set_property(GLOBAL PROPERTY FERRY_MPI_LAUNCHER_${kind} "${launcher}")
    ferry_mpi_find_runtime("${libraries}")
    set_property(GLOBAL PROPERTY FERRY_MPI_LIBRARY_${kind} "${library}")
    message(STATUS "Ferry: building for MPI: ${kind}, from ${wrapper}")
  endif()
endforeach()
set_property(GLOBAL PROPERTY FERRY_MPI_KINDS "${FERRY_MPI_KINDS}")

# Leaves a link mpirun.KIND beside the build, by which `ferry run` finds a launcher that PATH may not
# lead to. The system's own needs none, and may have another name where a package is installed.
function(ferry_mpi_link_launcher kind)
  get_property(launcher GLOBAL PROPERTY FERRY_MPI_LAUNCHER_${kind})
  if(launcher MATCHES "^(/usr)?/bin/" OR NOT IS_ABSOLUTE "${launcher}" OR NOT EXISTS "${launcher}")
    return()
  endif()
  set(link $<TARGET_FILE_DIR:ferry-mpi-${kind}>/mpirun.${kind})
  add_custom_command(TARGET ferry-mpi-${kind} POST_BUILD VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E create_symlink ${launcher} ${link})
  install(FILES ${link} DESTINATION lib/ferry COMPONENT mpi-${kind})
endfunction()
