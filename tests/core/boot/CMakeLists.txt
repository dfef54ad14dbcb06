# The sources of a world's ranks, each alone. tests/system/launch starts jobs under real launchers.
if(NOT TARGET cmocka)
  return()
endif()

foreach(name rendezvous pmi parsers group)
  add_executable(boot-${name} test_${name}.c attempt.c)
  target_link_libraries(boot-${name} PRIVATE ferry-core cmocka m)
  ferry_add_test(boot.${name} LABELS asan COMMAND boot-${name})
endforeach()
set_property(TEST boot.group APPEND PROPERTY LABELS tsan)
