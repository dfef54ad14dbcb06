# Ferry as its host program sees it: the plugins that it asked for, its process left as it was,
# thread groups, and FERRY_TYPE_OF.

# The test compiles this itself. The target puts it among the files that the linter knows.
add_executable(guest-type-of EXCLUDE_FROM_ALL type_of.c)
target_link_libraries(guest-type-of PRIVATE ferry)

function(test_type_of language standard compiler)
  ferry_add_test(guest.type_of.${language} COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/type_of.sh
    ${CMAKE_CURRENT_BINARY_DIR}/type-of-${language} $<TARGET_FILE_DIR:ferry> ${compiler}
    -x ${language} -std=${standard} -I${PROJECT_SOURCE_DIR}/include
    ${CMAKE_CURRENT_SOURCE_DIR}/type_of.c)
endfunction()

if(NOT FERRY_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  test_type_of(c c11 ${CMAKE_C_COMPILER})
  find_program(FERRY_CXX_COMPILER NAMES c++ g++ clang++)
  if(FERRY_CXX_COMPILER)
    test_type_of(c++ c++17 ${FERRY_CXX_COMPILER})
  endif()
endif()

add_executable(deny-copies deny_copies.c)
target_link_libraries(deny-copies PRIVATE ferry)
foreach(denied all odd)
  ferry_add_conformance(inmem.copies_denied_to_${denied} BACKEND inmem
    LAUNCHER ${PROJECT_BINARY_DIR}/bin/ferry run -n 3 $<TARGET_FILE:deny-copies> ${denied}
    ARGUMENTS --expect inmem --sample 2 --max-bytes 1200000
              messages.* collectives.long_data collectives.in_place programs.mixed_traffic)
endforeach()

include(../../support/backends.cmake)
ferry_add_test_program(guest-freedoms freedoms.c)
foreach(freedom seccomp dup_and_close)
  test_on_each_backend(guest.${freedom} RANKS 3 COMMAND $<TARGET_FILE:guest-freedoms> ${freedom})
endforeach()

# Two ranks, of which one has no main thread.
ferry_add_test_program(guest-deserted deserted.c)
function(deserted name scenario)
  if(FERRY_SANITIZE MATCHES thread) # its own thread keeps the process alive
    return()
  endif()
  ferry_add_test(guest.deserted.${name} TIMEOUT 30 ENVIRONMENT ${ARGN} COMMAND
    ${PROJECT_BINARY_DIR}/bin/ferry run -n 2 $<TARGET_FILE:guest-deserted> ${scenario})
endfunction()
deserted(exit_handler exit FERRY_BACKEND=inmem)
deserted(heir heir FERRY_BACKEND=inmem FERRY_PROGRESS=thread)
if(TARGET ferry-ucx)
  deserted(ucx.heir heir FERRY_BACKEND=ucx UCX_TLS=sysv,self)
endif()

foreach(program manners choosing groups socket offload)
  ferry_add_test_program(guest-${program} ${program}.c)
  add_dependencies(guest-${program} ferry-socket)
endforeach()

set(plugins ${CMAKE_CURRENT_BINARY_DIR}/plugins)
foreach(plugin marker faulty card)
  ferry_add_plugin(${plugin} NO_INSTALL plugin_${plugin}.c)
  set_target_properties(ferry-${plugin} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${plugins})
  add_dependencies(guest-choosing ferry-${plugin})
endforeach()
file(WRITE ${plugins}/libferry-prose.so "This file has a plugin's name, and is no library.\n")
target_compile_definitions(guest-choosing PRIVATE PLUGINS="${plugins}")
target_compile_definitions(guest-offload PRIVATE PLUGINS="${plugins}")
add_dependencies(guest-offload ferry-card)

ferry_add_test(guest.choosing LABELS asan COMMAND guest-choosing)
ferry_add_test(guest.offload LABELS asan COMMAND guest-offload)
ferry_add_test(guest.socket LABELS asan COMMAND guest-socket)
foreach(backend socket inmem)
  ferry_add_test(guest.manners.${backend} ENVIRONMENT FERRY_BACKEND=${backend}
                 COMMAND guest-manners)
  ferry_add_test(guest.groups.${backend} LABELS asan tsan ENVIRONMENT FERRY_BACKEND=${backend}
                 COMMAND guest-groups)
endforeach()
