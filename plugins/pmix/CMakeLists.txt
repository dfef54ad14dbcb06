# Start-up under a PMIx launcher.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND AND NOT CMAKE_CROSSCOMPILING)
  pkg_check_modules(PMIX_PACKAGE QUIET pmix)
endif()
find_path(PMIX_INCLUDE_DIR pmix.h HINTS ${PMIX_PACKAGE_INCLUDE_DIRS})
find_library(PMIX_LIBRARY pmix HINTS ${PMIX_PACKAGE_LIBRARY_DIRS})
if(NOT (PMIX_INCLUDE_DIR AND PMIX_LIBRARY))
  ferry_missing(PMIX "libpmix")
  return()
endif()

ferry_add_plugin(pmix pmix.c)
target_include_directories(ferry-pmix SYSTEM PRIVATE ${PMIX_INCLUDE_DIR})
target_link_libraries(ferry-pmix PRIVATE ${PMIX_LIBRARY} Threads::Threads)
