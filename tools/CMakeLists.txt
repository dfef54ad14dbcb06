# The ferry command, which uses the public interface alone.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB trace_sources CONFIGURE_DEPENDS trace/*.c)
list(REMOVE_ITEM trace_sources ${CMAKE_CURRENT_SOURCE_DIR}/trace/trace.c)
list(REMOVE_ITEM sources ${trace_sources})
add_executable(ferry-command ${sources})
ferry_strict(ferry-command)
target_include_directories(ferry-command PRIVATE .)
target_link_libraries(ferry-command PRIVATE ferry Threads::Threads ${CMAKE_DL_LIBS} m)
# CMake pads a build's own run path with empty entries, which stand for the current directory.
set_target_properties(ferry-command PROPERTIES OUTPUT_NAME ferry BUILD_WITH_INSTALL_RPATH ON)

# Only hwloc's header is needed: the library is loaded where it is present.
find_path(HWLOC_INCLUDE_DIR hwloc.h)
if(HWLOC_INCLUDE_DIR AND NOT CMAKE_CROSSCOMPILING)
  target_include_directories(ferry-command SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
  target_compile_definitions(ferry-command PRIVATE HAVE_HWLOC)
else()
  message(STATUS "Ferry: hwloc was not found, so `ferry run` will bind only on plain machines")
endif()

find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY)
  add_library(jansson UNKNOWN IMPORTED GLOBAL)
  set_target_properties(jansson PROPERTIES IMPORTED_LOCATION ${JANSSON_LIBRARY}
                                           INTERFACE_INCLUDE_DIRECTORIES ${JANSSON_INCLUDE_DIR})
  target_sources(ferry-command PRIVATE ${trace_sources})
  target_link_libraries(ferry-command PRIVATE jansson)
  target_compile_definitions(ferry-command PRIVATE HAVE_JANSSON)
else()
  message(STATUS "Ferry: jansson was not found, so `ferry trace` will not work")
endif()

install(TARGETS ferry-command RUNTIME DESTINATION bin)
install(FILES ferry.1 DESTINATION share/man/man1)
