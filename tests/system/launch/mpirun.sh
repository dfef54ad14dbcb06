#!/usr/bin/env bash
# Start-up without MPI under an MPI's launcher: PMIx under Open MPI's, PMI-1 under MPICH's.
# shellcheck source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"
need "mpirun.$3"
if [ "$3" = openmpi ] && ! "$ferry" info --plugins | grep -E '^  pmix .*ready' >/dev/null; then
    skip "the pmix plugin was not built"
fi
isolate "$@"

# `ferry run` finds this launcher by itself, and needs no help to run as root or to oversubscribe.
if [ -e "$(dirname "$ferry")/../lib/ferry/mpi-$3.so" ]; then
    expect 0 env FERRY_MPI_LIBRARY="$3" "$ferry" run -n 3 --backend mpi "$rank" world
    worlds 3
fi

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
launcher=("mpirun.$3" -n 3)

check_launcher "${launcher[@]}"
expect 0 "$ferry" run -n 3 --mpirun "mpirun.$3" "$rank" world
worlds 3
expect failure "${launcher[@]}" "$rank" 1:kill world
says out '^rank ' 0
expect failure env FERRY_BOOT_TIMEOUT=300ms FERRY_BOOT_PLUGINS=absent,pmix:PMIX_NAMESPACE \
    "${launcher[@]}" "$rank" 1:sleep=100000 world
says err 'TIMEOUT: start-up: not all ranks have arrived after 0.3 s.*this rank cannot: .*absent.so'
