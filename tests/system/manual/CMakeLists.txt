# The manual's links, and each page's commands and programs on an install.
ferry_add_test(manual.links COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/links.sh ${PROJECT_SOURCE_DIR})

find_program(PYTHON3 python3)
if(FERRY_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
elseif(NOT (PYTHON3 AND TARGET ferry-ucx AND TARGET ferry-pmix AND TARGET ferry-mpi-openmpi)
       AND NOT "$ENV{CI}" STREQUAL "true")
  message(STATUS "Ferry: the manual's pages need Python, UCX, PMIx and Open MPI, so they are not run")
  return()
endif()
if(TARGET ferry-cudasym)
  find_package(CUDAToolkit REQUIRED QUIET)
  list(JOIN CUDAToolkit_INCLUDE_DIRS : cuda_headers)
endif()

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
ferry_add_test(manual.install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
set_tests_properties(manual.install PROPERTIES FIXTURES_SETUP manual)

function(add_manual_test name)
  ferry_add_test(manual.${name} TIMEOUT 300 ENVIRONMENT MANUAL_CUDA_HEADERS=${cuda_headers}
                 COMMAND ${ARGN} ${PROJECT_BINARY_DIR} ${prefix})
  set_tests_properties(manual.${name} PROPERTIES FIXTURES_REQUIRED manual)
endfunction()

add_manual_test(selftest ${CMAKE_CURRENT_SOURCE_DIR}/selftest.sh ${PYTHON3})
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md
                                  ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  get_filename_component(name ${page} NAME_WE)
  add_manual_test(${name} ${PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/run_page.py ${page})
endforeach()
