#!/usr/bin/env bash
# endings.sh MPIEXEC PROGRAM BACKEND: an abort or a fatal error ends all ranks, and says why.
set -euo pipefail
mpiexec=$1 program=$2 backend=$3

# ends RANKS HOW STATUS PATTERN...
ends() {
    local ranks=$1 how=$2 wanted=$3 status=0 output pattern
    output=$("$mpiexec" -n "$ranks" --backend "$backend" "$program" "$how" 2>&1) || status=$?
    # shellcheck disable=SC2053 # the status is a pattern too
    [[ $status == $wanted ]] || { echo "$how: status $status, not $wanted: $output" && exit 1; }
    [[ $output != *survived* ]] || { echo "$how: a rank went on: $output" && exit 1; }
    for pattern in "${@:4}"; do
        grep -qE "$pattern" <<<"$output" || { echo "$how: no '$pattern' in: $output" && exit 1; }
    done
}

ends 3 abort=42 42 "last words" "ferry: rank 1: MPI_Abort: .*error code 42"
ends 3 bad-rank 6 "rank 1: MPI_Send: MPI_ERR_RANK.*the destination is 99, but ranks run from 0 to 0"
[[ $backend == inmem ]] || exit 0

ends 3 abort=-1 255 "error code -1"
ends 3 abort=256 1 "error code 256"
ends 3 abort=0 0 "error code 0"
ends 3 truncated 15 "MPI_Waitall: MPI_ERR_TRUNCATE.*has 8 bytes, but the buffer holds 4"
ends 3 leaves 16 "MPI_Recv: .*rank 1 .*finalized"
ends 2 unfinished '[1-9]*' "MPI_Finalize: MPI_ERR_PENDING.*wait for it first"
for by in wait waitany test; do
    FERRY_SPIN=100000h ends 2 cancel=$by 0 "warning: .*a send cannot be taken back" "received 42" \
        "cancelled 0"
done
FERRY_TIMEOUT=200ms ends 1 never-received 16 "MPI_Wait: .*send to rank 0.*has waited"
FERRY_TIMEOUT=200ms ends 2 freed 16 "received 42" "MPI_Request_free: .*with tag 2.*has waited"
ends 2 in-operation '[1-9]*' "error code 9"
ends 1 too-early 16 "MPI_Barrier: .*MPI_Init has not been called"
ends 1 too-late 16 "MPI_Comm_rank: .*MPI_Finalize has been called"
FERRY_TIMEOUT=soon ends 1 any 16 "MPI_Init_thread: .*FERRY_TIMEOUT"
