# The settings, and the files in conf/.

# The sections of conf/ferry.conf, after the core's own. The examples' plugins are not installed.
file(GLOB bundled RELATIVE ${PROJECT_SOURCE_DIR}/plugins ${PROJECT_SOURCE_DIR}/plugins/*/CMakeLists.txt)
list(TRANSFORM bundled REPLACE /.* "")
list(JOIN bundled "\",\"" sections)

add_executable(write_conf write_conf.c)
target_link_libraries(write_conf PRIVATE ferry)
target_compile_definitions(write_conf PRIVATE BUNDLED_PLUGINS="${sections}")
foreach(plugin IN LISTS bundled)
  if(TARGET ferry-${plugin})
    add_dependencies(write_conf ferry-${plugin})
  endif()
endforeach()
ferry_add_test(settings.conf COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/conf.sh ${PROJECT_BINARY_DIR})

if(NOT TARGET cmocka)
  return()
endif()

# A locale with a decimal comma. Localedef complains of the categories that it lacks, and goes on.
execute_process(COMMAND localedef --force -f ${CMAKE_CURRENT_SOURCE_DIR}/comma.charmap
                        -i ${CMAKE_CURRENT_SOURCE_DIR}/comma.locale ${CMAKE_CURRENT_BINARY_DIR}/comma
                OUTPUT_QUIET ERROR_QUIET)
add_executable(test_settings test_settings.c)
target_link_libraries(test_settings PRIVATE ferry-core cmocka)
target_compile_definitions(test_settings PRIVATE LOCALE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
ferry_add_test(settings.unit LABELS asan COMMAND test_settings)

add_executable(test_agreement test_agreement.c ../limits/tour.c)
target_link_libraries(test_agreement PRIVATE harness ferry)
foreach(backend inmem socket)
  ferry_add_test(settings.agreement.${backend} COMMAND test_agreement
                 ENVIRONMENT FERRY_BACKEND=${backend})
endforeach()
