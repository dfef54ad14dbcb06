# The loader, against plugins that each have one trait or fault.
if(NOT TARGET cmocka)
  return()
endif()

set(folder ${CMAKE_CURRENT_BINARY_DIR}/plugins)
add_executable(test_loader test_loader.c)
target_link_libraries(test_loader PRIVATE ferry-core cmocka)
target_compile_definitions(test_loader PRIVATE FOLDER="${folder}")
ferry_add_test(loader.unit LABELS asan tsan COMMAND test_loader)

add_executable(test_list test_list.c)
target_link_libraries(test_list PRIVATE ferry cmocka)
target_compile_definitions(test_list PRIVATE FOLDER="${folder}")
add_dependencies(test_list specimen-whole specimen-offload specimen-unavailable)
ferry_add_test(loader.public LABELS asan COMMAND test_list)

add_executable(test_loader_memory test_memory.c)
target_link_libraries(test_loader_memory PRIVATE ferry-core cmocka)
target_link_options(test_loader_memory PRIVATE LINKER:--wrap=malloc,--wrap=calloc)
target_compile_definitions(test_loader_memory PRIVATE FOLDER="${folder}")
add_dependencies(test_loader_memory specimen-whole specimen-offload)
ferry_add_test(loader.memory LABELS asan COMMAND test_loader_memory)

function(add_specimen name trait symbol)
  add_library(specimen-${name} MODULE specimen.c)
  target_include_directories(specimen-${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(specimen-${name} PRIVATE TRAIT=${trait} SYMBOL="${symbol}")
  set_target_properties(specimen-${name} PROPERTIES OUTPUT_NAME ferry-${name}
                        LIBRARY_OUTPUT_DIRECTORY ${folder} SKIP_BUILD_RPATH ON)
  add_dependencies(test_loader specimen-${name})
endfunction()

foreach(trait whole second offload device booter older newer future sizeless nameless kindless
              no_cancel no_abort half_windows bad_default unavailable mute front astray meddler orphan)
  add_specimen(${trait} ${trait} ferry_plugin)
endforeach()
add_specimen(front-back whole ferry_plugin)
add_specimen(no_symbol no_symbol misspelt_plugin)

# The orphan needs a library that it has no path to.
add_library(unreachable SHARED specimen.c)
target_include_directories(unreachable PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(unreachable PRIVATE TRAIT=whole SYMBOL="unreachable")
set_target_properties(unreachable PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(specimen-orphan PRIVATE -Wl,--no-as-needed unreachable)
