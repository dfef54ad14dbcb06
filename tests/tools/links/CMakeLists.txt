# The report of `ferry links`. It preloads libraries, which must not come ahead of a sanitizer's.
if(FERRY_SANITIZE)
  return()
endif()

foreach(preloaded known_links slow_sender)
  add_library(links-${preloaded} MODULE ${preloaded}.c)
  target_link_libraries(links-${preloaded} PRIVATE ferry)
  set_target_properties(links-${preloaded} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
ferry_add_test(links.report
               COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/links.sh $<TARGET_FILE:ferry-command>
                       $<TARGET_FILE:links-known_links> $<TARGET_FILE:links-slow_sender>)
