#!/usr/bin/env bash
# recorded.sh LIBRARY compares the interface with its record, and shows that a change would be seen.
set -euo pipefail
library=$1 here=$(dirname "$0")
if ! command -v abidiff >/dev/null; then
    echo "abidiff was not found: install abigail-tools"
    [[ ${CI:-} == true ]] && exit 1
    exit 77
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# With --harmless, since to abidiff two slots of one type that swap places only change their names.
compare() {
    "$here/describe.sh" "$library" "$1" >"$scratch/now.abi" || exit
    abidiff --harmless "$here/ferry.abi" "$scratch/now.abi"
}

if ! compare "$here/../../include"; then
    echo "The interface has changed. If it has only grown, run scripts/record-abi." >&2
    exit 1
fi

while IFS='|' read -r header edit; do
    cp -R "$here/../../include" "$scratch"
    sed -i "$edit" "$scratch/include/ferry/$header"
    if compare "$scratch/include" >/dev/null; then
        echo "this change to $header goes unnoticed: $edit" >&2
        exit 1
    fi
done <<'CHANGES'
plugin.h|s/barrier, bcast,/bcast, barrier,/
plugin.h|s/void \*links\[16\]/void *links[8]/
plugin.h|s/(\*lost)(ferry_instance \*instance, int peer/(*lost)(ferry_instance *instance, long peer/
ferry.h|s/FERRY_SUM = 0x200/FERRY_SUM = 0x300/
ferry.h|s/int rank, ranks;/int ranks, rank;/
ferry.h|s/ferry_fence(ferry_window \*window/&, int flags/
CHANGES
