#!/usr/bin/env bash
# mpi4py.sh PACKAGES: the suite in mpi4py's source package passes on 1 to 3 ranks, with its wheel.
# scripts/test-mpi-programs runs this, with Ferry and the packages' python on PATH.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
here=$(dirname "$(realpath "$0")")
tar -xzf "$1"/mpi4py-*.tar.gz -C "$scratch" --strip-components 1
cd "$scratch/test"

skips=()
while read -r name; do
    if [[ $name == test_* ]]; then skips+=(-e "$name"); else skips+=(-x "$name"); fi
done < <(grep '^[^#]' "$here/mpi4py.skips")

# passes RANKS SKIPPED. The suite skips a test by itself where the library lacks a call, so a call
# that Ferry has lost shows only in that number.
passes() (
    scratch=$scratch/$1 patience=900
    mkdir "$scratch"
    expect 0 ferry-mpiexec -n "$1" --bind none python "$here/mpi4py_suite.py" --quiet "${skips[@]}"
    says out "^one of $1 ranks on Ferry" "$1"
    says err '^Ran 2036 tests in ' "$1"
    says err "^OK \(skipped=$2\)$" "$1"
)

# One rank fills the gaps in which the others wait.
passes 1 229 &
alone=$!
finish() { wait; }
passes 2 133
passes 3 133
wait "$alone"
