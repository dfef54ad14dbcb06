# The suite as a program that needs only libferry. It is installed, for `ferry check` to run.

set(suite ${CMAKE_CURRENT_LIST_DIR})

# Objects, not an archive: nothing refers to a file of cases, which registers itself.
file(GLOB sources CONFIGURE_DEPENDS ${suite}/frame/*.c ${suite}/cases/*.c)
add_library(conformance-suite OBJECT ${sources})
target_include_directories(conformance-suite PUBLIC ${suite})
target_link_libraries(conformance-suite PUBLIC ferry Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(conformance ${suite}/main_plain.c)
target_link_libraries(conformance PRIVATE conformance-suite)
set_target_properties(conformance PROPERTIES INSTALL_RPATH "$ORIGIN/../../lib"
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ferry)
ferry_fix_run_path(conformance)
install(TARGETS conformance RUNTIME DESTINATION libexec/ferry)
