add_executable(boosting boosting.c)
ferry_strict(boosting)
target_link_libraries(boosting PRIVATE Ferry::ferry)
