# Another project, which finds Ferry installed, or fetches it from FERRY_URL.
cmake_minimum_required(VERSION 3.18)
project(Elsewhere LANGUAGES C)

if(FERRY_URL)
  include(FetchContent)
  FetchContent_Declare(Ferry GIT_REPOSITORY ${FERRY_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Ferry)
else()
  find_package(Ferry 1.0 REQUIRED)
endif()

add_executable(program program.c)
target_link_libraries(program PRIVATE Ferry::ferry)
add_executable(mpi_program mpi_program.c)
target_link_libraries(mpi_program PRIVATE Ferry::mpi)
