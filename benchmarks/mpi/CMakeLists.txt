# What the MPI library adds to the cost of a call.

add_executable(mpi-bench bench.c bench_requests.c)
add_executable(mpi-bench-arrays bench_arrays.c)
foreach(benchmark mpi-bench mpi-bench-arrays)
  target_link_libraries(${benchmark} PRIVATE Ferry::mpi m)
endforeach()

ferry_add_plugin(instant NO_INSTALL instant.c)
set_target_properties(ferry-instant PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(mpi-bench-arrays PRIVATE INSTANT="$<TARGET_FILE:ferry-instant>")
add_dependencies(mpi-bench-arrays ferry-instant)
