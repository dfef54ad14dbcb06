#!/usr/bin/env bash
# fortran.sh BIN: a Fortran program runs on Ferry, built by ferry-mpifort or by MPICH's wrapper.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"
bin=$1 source=$(dirname "$(realpath "$0")")/outside/bindings.f90
need gfortran mpifort.mpich
cd "$scratch"

expect 0 "$bin/ferry-mpifort" "$source" -o ours
expect 0 ./ours
says out '^1$'
expect 0 ldd ours
says out 'libmpich\.so\.12 => .*/ferry-mpi/'
expect 0 mpifort.mpich "$source" -o prebuilt
for program in ours prebuilt; do
    expect 0 "$bin/ferry-mpiexec" -n 3 "./$program"
    says out '^3$'
done

FERRY_MPICH_FORT=absent expect 1 "$bin/ferry-mpifort" "$source"
says err 'install MPICH, or set FERRY_MPICH_FORT'
