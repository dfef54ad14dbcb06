# Each test_NAME.c is one cmocka program that can reach the core's insides.
if(NOT TARGET cmocka)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ferry-core cmocka m)
  string(REPLACE test_ unit. test ${name})
  ferry_add_test(${test} LABELS asan COMMAND ${name})
endforeach()
