#!/usr/bin/env bash
# petsc.sh PACKAGES CONDA: conda-forge's petsc4py gives MPICH's results on 4 ranks.
# scripts/test-mpi-programs runs this, with Ferry on PATH.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
poisson=("$2/bin/python" "$(dirname "$(realpath "$0")")/poisson.py")
cd "$scratch"

MPIR_CVAR_CH4_NETMOD=ucx patience=180 expect 0 "$2/bin/mpiexec" -n 4 "${poisson[@]}" theirs
says out '^library: MPICH'
says out '^result: 4 ranks$'
says out '^result: .* iterations' 3
grep '^result: ' out >expected

# PETSc moves its halos in messages, or through windows.
for halos in basic window; do
    PETSC_OPTIONS="-sf_type $halos" expect 0 ferry-mpiexec -n 4 "${poisson[@]}" $halos
    says out '^library: Ferry'
    grep '^result: ' out | diff expected - || fail "its results are not MPICH's"
    cmp theirs $halos || fail "its file is not MPICH's"
done
