#!/usr/bin/env bash
# recorded.sh LIBRARY_FOLDER compares each interface with its record, and shows that a change
# would be seen.
set -euo pipefail
libraries=$1 here=$(dirname "$0")
if ! command -v abidiff >/dev/null; then
    echo "abidiff was not found: install abigail-tools"
    [[ ${CI:-} == true ]] && exit 1
    exit 77
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# With --harmless, since to abidiff two slots of one type that swap places only change their names.
compare() {
    local library=libferry.so
    [[ $1 == ferry ]] || library=ferry-mpi/libmpi.so
    "$here/describe.sh" "$libraries/$library" "$2" >"$scratch/now.abi" || exit
    abidiff --harmless "$here/$1.abi" "$scratch/now.abi"
}

if ! compare ferry "$here/../../../include" || ! compare ferrympi "$here/../../../include"; then
    echo "The interface has changed. If it has only grown, run scripts/record-abi." >&2
    exit 1
fi

while IFS='|' read -r library header edit; do
    cp -R "$here/../../../include" "$scratch"
    sed -i "$edit" "$scratch/include/ferry/$header"
    if compare "$library" "$scratch/include" >/dev/null; then
        echo "this change to $header goes unnoticed: $edit" >&2
        exit 1
    fi
done <<'CHANGES'
ferry|plugin.h|s/barrier, bcast,/bcast, barrier,/
ferry|plugin.h|s/void \*links\[16\]/void *links[8]/
ferry|plugin.h|s/(\*lost)(ferry_instance \*instance, int peer/(*lost)(ferry_instance *instance, long peer/
ferry|ferry.h|s/FERRY_SUM = 0x200/FERRY_SUM = 0x300/
ferry|ferry.h|s/FERRY_NO_COLOR = -1/FERRY_NO_COLOR = 0/
ferry|ferry.h|s/int rank, ranks;/int ranks, rank;/
ferry|ferry.h|s/ferry_fence(ferry_window \*window/&, int flags/
ferrympi|mpi/mpi_values.h|s/0x58000003/0x58000013/
ferrympi|mpi/mpi_values.h|s/MPI_IN_PLACE ((void \*)-1)/MPI_IN_PLACE ((void *)2)/
ferrympi|mpi/mpi_values.h|s/MPI_SOURCE, MPI_TAG,/MPI_TAG, MPI_SOURCE,/
ferrympi|mpi/mpi.h|s/int, Barrier, MPI_Comm comm/int, Barrier, long comm/
CHANGES
