#!/usr/bin/env bash
# PyPI's LAMMPS gives MPICH's results on 4 ranks, over each transport and under each launcher.
# scripts/test-mpi-programs runs this, with Ferry and the packages' python on PATH.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
melt=(python "$(dirname "$(realpath "$0")")/melt.py")
cd "$scratch"

# Debian's MPICH has another name than the one that the wheels ask for.
mkdir mpich
ln -s "$(ldconfig -p | awk '$1 == "libmpich.so.12" { print $NF; exit }')" mpich/libmpi.so.12
ln -s libmpi.so.12 mpich/libmpi.so
LD_LIBRARY_PATH=$scratch/mpich expect 0 mpirun.mpich -n 4 "${melt[@]}"
says out '^library: MPICH'
says out '^result: 864 atoms on 4 ranks$'
says out '^result: ' 7
grep '^result: ' out >expected

# same_over TRANSPORT LAUNCHER...
same_over() {
    FERRY_LOG=info expect 0 "${@:2}" "${melt[@]}"
    says out '^library: Ferry'
    says err "info: $1 serves world$" 4
    grep '^result: ' out | diff expected - || fail "its results are not MPICH's"
}

same_over inmem ferry-mpiexec -n 4
same_over ucx ferry-mpiexec -n 4 --backend ucx
same_over mpi ferry-mpiexec -n 4 --backend mpi --mpirun mpirun.openmpi
same_over mpi ferry-mpiexec -n 4 --backend mpi --mpirun mpirun.mpich
same_over inmem mpirun.openmpi --allow-run-as-root --oversubscribe -n 4 ferry exec
same_over inmem mpirun.mpich -n 4 ferry exec
