# Ranks that have finalized, and ranks that are lost because their thread has exited.
ferry_add_test_program(test_departure INTERNAL test_departure.c)
target_link_libraries(test_departure PRIVATE test-clock)
ferry_add_test(departure.threads LABELS asan tsan COMMAND test_departure
               ENVIRONMENT FERRY_PLUGIN_PATH=$<TARGET_FILE_DIR:ferry-inmem>)
