# scripts/check-install builds these outside the checkout. Here they are only shown to the linter.
add_executable(install-program EXCLUDE_FROM_ALL project/program.c)
target_link_libraries(install-program PRIVATE Ferry::ferry)
add_executable(install-mpi-program EXCLUDE_FROM_ALL project/mpi_program.c)
target_link_libraries(install-mpi-program PRIVATE Ferry::mpi)
