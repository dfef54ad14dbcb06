# A benchmark of the reduce kernels. It is built with the tests, and run by hand.
add_executable(bench_reduce bench_reduce.c)
target_link_libraries(bench_reduce PRIVATE ferry-core)
