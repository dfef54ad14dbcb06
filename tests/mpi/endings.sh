#!/usr/bin/env bash
# endings.sh MPIEXEC PROGRAM BACKEND: an abort or a fatal error ends all ranks, and says why.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"
mpiexec=$1 program=$2 backend=$3

# ends RANKS HOW STATUS PATTERN...
ends() {
    local ranks=$1 how=$2 wanted=$3 status=0 output pattern
    output=$("$mpiexec" -n "$ranks" --backend "$backend" "$program" "$how" 2>&1) || status=$?
    # shellcheck disable=SC2053 # the status is a pattern too
    [[ $status == $wanted ]] || fail "$how: status $status, not $wanted: $output"
    [[ $output != *survived* ]] || fail "$how: a rank went on: $output"
    for pattern in "${@:4}"; do
        grep -qE "$pattern" <<<"$output" || fail "$how: no '$pattern' in: $output"
    done
}

ends 3 abort=42 42 "last words" "ferry: rank 1: MPI_Abort: .*error code 42"
ends 3 bad-rank 6 "rank 1: MPI_Send: MPI_ERR_RANK.*the destination is 99, but ranks run from 0 to 0"
[[ $backend == inmem ]] || exit 0

ends 3 abort=-1 255 "error code -1"
ends 3 abort=256 1 "error code 256"
ends 3 abort=0 0 "error code 0"
ends 3 truncated 14 "MPI_Waitall: MPI_ERR_TRUNCATE.*has 8 bytes, but the buffer holds 4"
ends 3 leaves 15 "MPI_Recv: .*rank 1 .*finalized"
ends 2 unfinished '[1-9]*' "MPI_Finalize: MPI_ERR_PENDING.*wait for it first"
for by in wait waitany test; do
    FERRY_SPIN=100000h ends 2 cancel=$by 0 "warning: .*a send cannot be taken back" "received 42" \
        "cancelled 0"
done
FERRY_TIMEOUT=200ms ends 1 never-received 15 "MPI_Wait: .*send to rank 0.*has waited"
FERRY_TIMEOUT=200ms ends 2 freed 15 "received 42" "MPI_Request_free: .*with tag 2.*has waited"
ends 2 grid 15 "MPI_Allreduce: .*world/group-of-2"
ends 2 in-operation '[1-9]*' "error code 9"
ends 1 too-early 15 "MPI_Barrier: .*MPI_Init has not been called"
ends 1 too-late 15 "MPI_Comm_rank: .*MPI_Finalize has been called"
FERRY_TIMEOUT=soon ends 1 any 15 "MPI_Init_thread: .*FERRY_TIMEOUT"
