add_executable(sgd sgd.c)
ferry_strict(sgd)
target_link_libraries(sgd PRIVATE Ferry::ferry m)
