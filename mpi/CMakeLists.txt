# libferrympi, which serves programs written against mpi.h over the public interface alone, and the
# commands that build and start them. The name has no hyphen because libferry-NAME.so is a plugin.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ferrympi SHARED ${sources})
add_library(Ferry::mpi ALIAS ferrympi)
ferry_strict(ferrympi)
target_include_directories(ferrympi PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/ferry/mpi>
                                           $<INSTALL_INTERFACE:include/ferry/mpi>)
target_link_libraries(ferrympi PUBLIC ferry PRIVATE Threads::Threads)
set_target_properties(ferrympi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH "$ORIGIN"
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set(versions ${PROJECT_SOURCE_DIR}/core/ferry.map)
target_link_options(ferrympi PRIVATE LINKER:--version-script=${versions})
set_property(TARGET ferrympi APPEND PROPERTY LINK_DEPENDS ${versions})
install(TARGETS ferrympi EXPORT Ferry LIBRARY DESTINATION lib)

# Older C compilers let an undeclared call through, and a shared library would then fail when loaded.
set(refuse_undeclared -Werror=implicit-function-declaration)
target_compile_options(ferrympi PRIVATE -fno-plt
                                INTERFACE $<$<COMPILE_LANGUAGE:C>:${refuse_undeclared}>)

set(bin ${PROJECT_BINARY_DIR}/bin)
function(ferry_add_wrapper name variable compiler checks)
  configure_file(compile.sh.in ${bin}/${name} @ONLY)
  install(PROGRAMS ${bin}/${name} DESTINATION bin)
endfunction()
ferry_add_wrapper(ferry-mpicc FERRY_CC cc ${refuse_undeclared})
ferry_add_wrapper(ferry-mpicxx FERRY_CXX c++ "")

# The wrappers look for the headers beside bin/, in the build folder too.
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/ferry ${PROJECT_BINARY_DIR}/include/ferry SYMBOLIC)
endif()
