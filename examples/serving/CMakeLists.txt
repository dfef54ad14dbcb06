add_executable(serving serving.c)
ferry_strict(serving)
target_link_libraries(serving PRIVATE Ferry::ferry)
