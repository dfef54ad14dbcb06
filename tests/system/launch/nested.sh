#!/usr/bin/env bash
# One real launcher inside another, or inside a pod: the nearest one's ranks make the world.
# shellcheck disable=SC2016 source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"
need mpirun.mpich mpirun.openmpi
isolate "$@"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export FERRY_BOOT_TIMEOUT=20s

pod='env RANK=1 WORLD_SIZE=2 MASTER_ADDR=localhost'
container='env FERRY_RANK=1 FERRY_SIZE=2 FERRY_RENDEZVOUS=localhost:7000'
inside() {
    # shellcheck disable=SC2086 # several words
    expect 0 $1 $2 -n 3 "$rank" world
    worlds 3 "${3:-1}"
}
PATH=$(dirname "$ferry"):$PATH
for inner in mpirun.mpich mpirun.openmpi 'ferry run'; do
    inside 'ferry run -n 1' "$inner"
    inside "$pod" "$inner"
    inside "$container" "$inner"
    inside 'mpirun.mpich -n 1' "$inner"
done
inside 'ferry run -n 2' mpirun.mpich 2
inside 'mpirun.openmpi -n 2' mpirun.mpich 2
inside 'mpirun.openmpi -n 2' 'ferry run' 2

# A wrapper that repeats the ranks in PyTorch's words is no launcher.
expect 0 ferry run -n 2 sh -c 'RANK=$FERRY_RANK WORLD_SIZE=$FERRY_SIZE "$0" world; true' "$rank"
worlds 2

# Round a launcher of one rank, the user's own numbers may be meant, or may be an outer job's.
# shellcheck disable=SC2086 # several words
expect failure $container mpirun.mpich -n 1 "$rank" world
says err 'FERRY_RANK=1 FERRY_SIZE=2 and PMI_RANK=0 PMI_SIZE=1'
