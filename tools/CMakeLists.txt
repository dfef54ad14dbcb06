# The commands ferry and ferry-mpiexec, which use the public interface alone.

# What both need to start a job.
file(GLOB sources CONFIGURE_DEPENDS run/*.c)
add_library(ferry-tools STATIC command.c exec/program.c ${sources})
ferry_strict(ferry-tools)
target_include_directories(ferry-tools PUBLIC .)
target_link_libraries(ferry-tools PUBLIC ferry Threads::Threads ${CMAKE_DL_LIBS} m)
add_subdirectory(exec/preload)

file(GLOB sources CONFIGURE_DEPENDS bench/*.c check/*.c info/*.c links/*.c tune/*.c)
add_executable(ferry-command main.c exec/exec.c trace/trace.c ${sources})
set_target_properties(ferry-command PROPERTIES OUTPUT_NAME ferry)
add_executable(ferry-mpiexec mpiexec/mpiexec.c mpiexec/hosts.c)
add_dependencies(ferry-mpiexec ferry-command)
foreach(command ferry-command ferry-mpiexec)
  ferry_strict(${command})
  ferry_fix_run_path(${command})
  target_link_libraries(${command} PRIVATE ferry-tools)
  install(TARGETS ${command} RUNTIME DESTINATION bin)
endforeach()

# Only hwloc's header is needed: the library is loaded where it is present.
find_path(HWLOC_INCLUDE_DIR hwloc.h)
if(HWLOC_INCLUDE_DIR AND NOT CMAKE_CROSSCOMPILING)
  target_include_directories(ferry-tools SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
  target_compile_definitions(ferry-tools PRIVATE HAVE_HWLOC)
else()
  message(STATUS "Ferry: hwloc was not found, so `ferry run` will bind only on plain machines")
endif()

find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY)
  add_library(jansson UNKNOWN IMPORTED GLOBAL)
  set_target_properties(jansson PROPERTIES IMPORTED_LOCATION ${JANSSON_LIBRARY}
                                           INTERFACE_INCLUDE_DIRECTORIES ${JANSSON_INCLUDE_DIR})
  target_sources(ferry-command PRIVATE trace/align.c trace/merge.c trace/perfetto.c trace/read.c
                                       trace/summary.c)
  target_link_libraries(ferry-command PRIVATE jansson)
  target_compile_definitions(ferry-command PRIVATE HAVE_JANSSON)
else()
  message(STATUS "Ferry: jansson was not found, so `ferry trace` will not work")
endif()

install(FILES ferry.1 DESTINATION share/man/man1)
