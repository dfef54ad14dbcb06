#!/usr/bin/env bash
# libmpifort.sh PACKAGES CONDA: a Fortran program runs through conda-forge's bindings of MPICH 5,
# which bind every symbol at load. The modules are Debian's, which this gfortran can read.
# scripts/test-mpi-programs runs this, with Ferry on PATH.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
source=$(dirname "$(realpath "$0")")/../outside/bindings.f90
cd "$scratch"

expect 0 mpifort.mpich -c "$source"
expect 0 gfortran bindings.o -L "$2/lib" -Wl,-rpath,"$2/lib" -lmpifort -lmpi -o bindings
expect 0 ldd bindings
says out 'libmpifort\.so\.12 => '
expect 0 ferry-mpiexec -n 3 ./bindings
says out '^3$'
