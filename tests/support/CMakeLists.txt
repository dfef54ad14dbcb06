# What the tests of all folders share.

add_library(harness STATIC checks.c job.c)
ferry_strict(harness)
target_include_directories(harness PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(harness PUBLIC Threads::Threads)

add_library(test-clock OBJECT clock.c)
target_link_libraries(test-clock PUBLIC harness)
target_link_options(test-clock INTERFACE LINKER:--wrap=clock_gettime)

ferry_add_test_program(support-selftest selftest.c)
ferry_add_test(support.selftest LABELS asan tsan
               COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/selftest.sh $<TARGET_FILE:support-selftest>)

# It stands in for malloc, which of all sanitizers only gcc's AddressSanitizer lets a program do.
if(NOT FERRY_SANITIZE OR (NOT FERRY_SANITIZE MATCHES thread AND CMAKE_C_COMPILER_ID STREQUAL GNU))
  add_library(fault-injection OBJECT fault_injection.c)
  target_link_libraries(fault-injection PUBLIC harness)
endif()
