# Each fuzz_NAME.c is a libFuzzer target, and its test a short run from the files in seeds/NAME/.
# Clang builds it, with the layers that parse input, whichever compiler builds the rest.
if(FERRY_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

find_program(FERRY_CLANG clang)
if(FERRY_CLANG)
  execute_process(COMMAND ${FERRY_CLANG} -print-runtime-dir OUTPUT_VARIABLE runtime_folder
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  file(GLOB runtime ${runtime_folder}/libclang_rt.fuzzer*)
endif()
if(NOT runtime)
  if("$ENV{CI}" STREQUAL "true")
    message(FATAL_ERROR "The fuzz tests need clang and its libFuzzer")
  endif()
  message(STATUS "Ferry: clang's libFuzzer was not found, so the fuzz tests are left out")
  return()
endif()

set(core ${PROJECT_SOURCE_DIR}/core)
set(clang ${FERRY_CLANG} -std=c11 -D_GNU_SOURCE -O1 -gline-tables-only -I${core}
          -I${PROJECT_SOURCE_DIR}/include -fsanitize=fuzzer,address,undefined
          -fno-sanitize-recover=all)
file(GLOB_RECURSE headers ${core}/*.h ${PROJECT_SOURCE_DIR}/include/*.h)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${core} ${core}/base/*.c ${core}/settings/*.c
                                                     ${core}/boot/*.c)
set(objects)
foreach(source IN LISTS sources)
  string(REPLACE / - object ${source}.o)
  add_custom_command(OUTPUT ${object} COMMAND ${clang} -c ${core}/${source} -o ${object}
                     DEPENDS ${core}/${source} ${headers} VERBATIM)
  list(APPEND objects ${object})
endforeach()

set(programs)
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source IN LISTS targets)
  get_filename_component(program ${source} NAME_WE)
  string(REPLACE fuzz_ "" name ${program})
  add_custom_command(OUTPUT ${program}
    COMMAND ${clang} ${source} ${objects} $<TARGET_FILE:ferry-core> -o ${program}
    DEPENDS ${source} ${objects} ferry-core VERBATIM)
  list(APPEND programs ${program})
  ferry_add_test(fuzz.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh
                 ${CMAKE_CURRENT_BINARY_DIR}/${program} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
endforeach()
add_custom_target(fuzzers ALL DEPENDS ${programs})

# Never built: it tells clang-tidy and editors how the targets compile.
add_library(fuzz-sources OBJECT EXCLUDE_FROM_ALL ${targets})
target_link_libraries(fuzz-sources PRIVATE ferry-core)
