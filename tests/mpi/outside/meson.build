# The same project as CMakeLists.txt's, for Meson.
project('outside', 'c')
executable('sum', 'sum.c', dependencies: dependency('mpi', language: 'c'))
