#!/usr/bin/env bash
# compare.sh BIN MPIRUN THEIRS OURS RANKS BACKENDS [ARGUMENT]: the program built with a real MPI and
# with Ferry must print the same on each of the backends. `alone` starts it with no launcher.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"
bin=$1 mpirun=$2 theirs=$3 ours=$4 ranks=$5 backends=$6
shift 6

wanted=$("$bin/ferry" run -n "$ranks" --bind none --mpirun "$mpirun" "$theirs" "$@")
grep -q "^$((ranks - 1)): " <<<"$wanted" || fail "the last rank printed nothing"
for backend in $backends; do
    launch=("$bin/ferry-mpiexec" -n "$ranks" --bind none --backend "$backend")
    [[ $backend != alone ]] || launch=()
    got=$("${launch[@]}" "$ours" "$@")
    diff <(echo "$wanted") <(echo "$got")
    echo "$backend: the same $(wc -l <<<"$got") lines"
done
