#!/bin/bash
# Starts a job under three-hosts.sh: launch.sh rendezvous|openmpi|hydra HOST,HOST,... COMMAND...
# The list has each rank's host. The MPI launchers want a host's ranks next to each other.
set -euo pipefail

launcher=$1
IFS=, read -ra hosts <<<"$2"
shift 2
on_host=$(dirname "$(realpath "$0")")/on-host.sh
slots=$(printf '%s\n' "${hosts[@]}" | uniq -c | awk '{ print $2 ":" $1 }' | paste -sd,)

case $launcher in
rendezvous)
    export FERRY_SIZE=${#hosts[@]} FERRY_RENDEZVOUS=${hosts[0]}:29400
    ranks=()
    for rank in "${!hosts[@]}"; do
        FERRY_RANK=$rank "$on_host" "${hosts[rank]}" exec "${@@Q}" &
        ranks+=($!)
    done
    status=0
    for pid in "${ranks[@]}"; do wait "$pid" || status=$?; done
    exit "$status"
    ;;
openmpi)
    exec mpirun.openmpi --allow-run-as-root --mca plm_rsh_agent "$on_host" \
        --mca plm_rsh_no_tree_spawn 1 --mca mpi_yield_when_idle 1 --bind-to none \
        -H "$slots" -n "${#hosts[@]}" "$@"
    ;;
hydra)
    exec mpirun.mpich -launcher rsh -launcher-exec "$on_host" -hosts "$slots" -n "${#hosts[@]}" "$@"
    ;;
*)
    echo "${0##*/}: '$launcher' is none of rendezvous, openmpi and hydra" >&2
    exit 2
    ;;
esac
