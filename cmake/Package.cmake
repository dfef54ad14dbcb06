# How other projects find an installed Ferry, and the packages that CPack makes of it.

include(CMakePackageConfigHelpers)
set(generated ${PROJECT_BINARY_DIR}/package)
write_basic_package_version_file(${generated}/FerryConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
configure_file(cmake/ferry.pc.in ${generated}/ferry.pc @ONLY)

# The libraries depend on no other package, so their targets are the whole configuration.
install(EXPORT Ferry NAMESPACE Ferry:: FILE FerryTargets.cmake DESTINATION lib/cmake/Ferry)
file(GENERATE OUTPUT ${generated}/FerryConfig.cmake
     CONTENT "include(\"\${CMAKE_CURRENT_LIST_DIR}/FerryTargets.cmake\")\n")
install(FILES ${generated}/FerryConfig.cmake ${generated}/FerryConfigVersion.cmake
        DESTINATION lib/cmake/Ferry)
set(way_to_prefix ../..)
configure_file(cmake/mpi.pc.in ${generated}/ferry-mpi.pc @ONLY)
install(FILES ${generated}/ferry.pc ${generated}/ferry-mpi.pc DESTINATION lib/pkgconfig)

# The usual names of an MPI's packages lie apart, so that they hide no other MPI's unasked.
set(way_to_prefix ../../..)
configure_file(cmake/mpi.pc.in ${generated}/mpi.pc @ONLY)
foreach(name mpi mpi-c mpi-cxx mpich)
  install(FILES ${generated}/mpi.pc DESTINATION lib/ferry-mpi/pkgconfig RENAME ${name}.pc)
endforeach()

# What a plugin's author builds without this source tree, and the programs that the manual shows.
set(standalone examples/socket examples/offload examples/cuda_memory)
install(DIRECTORY ${standalone} DESTINATION share/ferry/examples)
install(DIRECTORY examples/ DESTINATION share/ferry/examples FILES_MATCHING PATTERN *.[ch] PATTERN *.py)
install(CODE "set(ferry_source \"${PROJECT_SOURCE_DIR}\")
              set(ferry_pages \"${generated}/manual\")")
install(SCRIPT cmake/InstallManual.cmake)

if(NOT top_level)
  # A project that builds only its own targets still gets a transport.
  add_dependencies(ferry ferry-inmem)
  return()
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME ferry)
set(CPACK_PACKAGE_VENDOR Ferry)
set(CPACK_PACKAGE_FILE_NAME ferry-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT Ferry CACHE STRING "The maintainer that the .deb packages name")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")

# The tarball holds everything. There is a .deb for each plugin that needs another library.
get_property(plugins GLOBAL PROPERTY FERRY_PLUGIN_COMPONENTS)
set(CPACK_COMPONENTS_ALL core ${plugins})
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/DebianLayout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The preloaded libraries need $ORIGIN/../ferry-mpi/libmpi.so.12, which dpkg-shlibdeps takes literally.
file(MAKE_DIRECTORY ${generated}/shlibdeps/$ORIGIN)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib/ferry-mpi ${generated}/shlibdeps/ferry-mpi SYMBOLIC)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib ${generated}/shlibdeps)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_CORE_PACKAGE_NAME ferry)
set(CPACK_DEBIAN_CORE_PACKAGE_RECOMMENDS libhwloc15)
set(CPACK_DEBIAN_CORE_DESCRIPTION "The library, its headers, the inmem plugin and the ferry command.")
foreach(plugin IN LISTS plugins)
  string(TOUPPER ${plugin} key)
  set(CPACK_DEBIAN_${key}_PACKAGE_DEPENDS "ferry (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_${key}_DESCRIPTION "The plugin ${plugin}.")
endforeach()
string(APPEND CPACK_DEBIAN_NCCL_PACKAGE_DEPENDS ", ferry-cudasym (= ${PROJECT_VERSION})")
include(CPack)
