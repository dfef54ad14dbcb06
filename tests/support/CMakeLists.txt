# What the tests of all folders share.

# It stands in for malloc, which of all sanitizers only gcc's AddressSanitizer lets a program do.
if(NOT FERRY_SANITIZE OR (NOT FERRY_SANITIZE MATCHES thread AND CMAKE_C_COMPILER_ID STREQUAL GNU))
  add_library(fault-injection OBJECT fault_injection.c)
  target_include_directories(fault-injection PUBLIC .)
endif()
