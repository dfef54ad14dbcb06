# A project that knows only MPI. ../wrappers.sh points FindMPI at Ferry.
cmake_minimum_required(VERSION 3.18)
project(Outside LANGUAGES C CXX)

find_package(MPI 3.1 REQUIRED COMPONENTS C CXX)

add_executable(sum-c sum.c)
target_link_libraries(sum-c PRIVATE MPI::MPI_C)

configure_file(sum.c sum.cpp COPYONLY)
add_executable(sum-cxx ${CMAKE_CURRENT_BINARY_DIR}/sum.cpp)
target_link_libraries(sum-cxx PRIVATE MPI::MPI_CXX)
