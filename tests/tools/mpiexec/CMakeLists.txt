# ferry-mpiexec and `ferry exec`: their options, and which MPI library a program ends up with.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
ferry_add_test(mpiexec.options LABELS asan COMMAND ${here}/options.sh ${PROJECT_BINARY_DIR})

if(NOT FERRY_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_library(small-mpi MODULE small_mpi.c)
  set_target_properties(small-mpi PROPERTIES C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_options(small-mpi PRIVATE LINKER:-soname,libmpi.so.12)
  target_link_libraries(small-mpi PRIVATE ferry)
  add_executable(load-mpi load_mpi.c)
  target_link_libraries(load-mpi PRIVATE ${CMAKE_DL_LIBS})
  ferry_add_test(mpiexec.libraries COMMAND ${here}/libraries.sh ${PROJECT_BINARY_DIR}
                 $<TARGET_FILE:small-mpi> $<TARGET_FILE:load-mpi>)
endif()
