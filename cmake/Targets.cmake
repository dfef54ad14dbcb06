# How every target is compiled and where it goes. The build folder is laid out as the install is:
# bin/, lib/, lib/ferry/ and libexec/ferry/.

find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)

add_compile_definitions(_GNU_SOURCE)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra>")
if(FERRY_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>)
endif()
if(FERRY_SANITIZE)
  set(sanitize -fsanitize=${FERRY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${sanitize}>")
  add_link_options(-fsanitize=${FERRY_SANITIZE})
endif()

# Holds a target to the warnings that all code but the tests must pass.
function(ferry_strict target)
  set(warnings -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
               -Wformat=2 -Wundef)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:${warnings}>")
endfunction()

# For what is installed. CMake would pad its run path in the build folder with empty entries, each
# of which has the dynamic linker search the current directory.
function(ferry_fix_run_path target)
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# ferry_add_plugin(NAME [NO_INSTALL] SOURCES...) makes the target ferry-NAME, which sees the public
# headers alone, as lib/ferry/libferry-NAME.so.
function(ferry_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_INSTALL "" "")
  add_library(ferry-${name} MODULE ${arg_UNPARSED_ARGUMENTS})
  ferry_strict(ferry-${name})
  target_include_directories(ferry-${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(ferry-${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ferry INSTALL_RPATH "$ORIGIN/..")
  if(arg_NO_INSTALL)
    return()
  endif()
  # Each that needs another library is packaged alone. mpi only chooses among the builds mpi-KIND.
  set(component core)
  if(NOT name MATCHES "^(inmem|mpi)$")
    set(component ${name})
    set_property(GLOBAL APPEND PROPERTY FERRY_PLUGIN_COMPONENTS ${name})
  endif()
  ferry_fix_run_path(ferry-${name})
  install(TARGETS ferry-${name} LIBRARY DESTINATION lib/ferry COMPONENT ${component})
endfunction()

# ferry_optimize_whole(LIBRARY [TARGET_OF_ITS_OBJECTS]): a short call passes through a dozen small
# files, so GCC inlines across them when it links. The objects also hold ordinary code, which keeps
# every warning, and whatever else links them quick to build.
function(ferry_optimize_whole library)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL "GNU" OR FERRY_SANITIZE)
    return()
  endif()
  foreach(target IN ITEMS ${library} ${ARGN})
    target_compile_options(${target} PRIVATE "$<$<NOT:$<CONFIG:Debug>>:-flto;-ffat-lto-objects;-fno-plt;-fno-semantic-interposition>")
  endforeach()
  if(ARGN)
    target_link_options(${ARGN} INTERFACE -fno-lto)
  endif()
  target_link_options(${library} PRIVATE -flto=auto)
endfunction()
