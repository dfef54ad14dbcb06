#!/usr/bin/env bash
# h5py.sh PACKAGES CONDA: conda-forge's h5py for MPICH writes a file from 4 ranks, and PyPI's, which
# has no MPI, finds the right values in it.
# scripts/test-mpi-programs runs this, with Ferry and the packages' python on PATH.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
arrays=$(dirname "$(realpath "$0")")/arrays.py
cd "$scratch"

for backend in inmem ucx; do
    expect 0 ferry-mpiexec -n 4 --backend $backend "$2/bin/python" "$arrays" write $backend.h5
    says out '^one of 4 ranks on Ferry' 4
    expect 0 python "$arrays" check $backend.h5
    says out '^5 arrays from 4 ranks, MPI: False$'
done
