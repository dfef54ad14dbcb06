#!/usr/bin/env bash
# Rendezvous by host names and by ports that Ferry picks, in a network of the test's own. The
# variables of torchrun and of a Slurm step on several nodes are simulated.
# shellcheck disable=SC2016 source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"
isolate "$@"
ip address add 10.77.0.1/32 dev lo
printf '127.0.0.1 localhost\n10.77.0.1 node07\n' >"$scratch/hosts"
echo 'hosts: files' >"$scratch/nsswitch.conf"
mount --bind "$scratch/hosts" /etc/hosts
mount --bind "$scratch/nsswitch.conf" /etc/nsswitch.conf

# meet RANK_VARIABLE VARIABLE... starts three ranks, rank 0 last.
meet() {
    expect 0 env "${@:2}" FERRY_LOG=debug bash -c \
        'for r in 2 1 0; do env "$1=$r" "$0" world world & sleep 0.03; done; wait' "$rank" "$1"
    worlds 3 2
}
meet FERRY_RANK FERRY_SIZE=3 FERRY_RENDEZVOUS=node07:7000
meet FERRY_RANK FERRY_SIZE=3 FERRY_RENDEZVOUS=localhost:7000
if ip address show lo | grep -q '::1/'; then
    meet FERRY_RANK FERRY_SIZE=3 'FERRY_RENDEZVOUS=[::1]:7000'
    meet RANK WORLD_SIZE=3 MASTER_ADDR=::1
fi
meet RANK WORLD_SIZE=3 MASTER_ADDR=node07 MASTER_PORT=29500
says err 'meets the others at node07:22500$' 6
meet RANK WORLD_SIZE=3 MASTER_ADDR=node07 FERRY_RENDEZVOUS=10.77.0.1:7001
says err 'meets the others at 10.77.0.1:7001$' 6
meet SLURM_PROCID SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=41 SLURM_STEP_ID=2 SLURM_STEP_NUM_NODES=3 \
    'SLURM_STEP_NODELIST=node[07-08,12]'
says err 'meets the others at node07:23979$' 6

expect 3 env FERRY_RANK=1 FERRY_SIZE=2 FERRY_RENDEZVOUS=unnamed:7000 FERRY_BOOT_TIMEOUT=100ms \
    "$rank" world
says err 'TIMEOUT: .*rank 0 of 2 has not arrived at unnamed:7000 .*cannot look up unnamed' 1

# apart SHARED FIRST SECOND: rank 0 of one job refuses rank 1 of another that comes to its port.
apart() {
    expect 0 sh -c "export $1 FERRY_BOOT_TIMEOUT=30s; $2 '$rank' world & $3 '$rank' world; kill \$!"
    says err '^FERRY_ERR_CONFIG: .*refused a rank 1 of another job' 1
    lacks out .
}
torch='WORLD_SIZE=2 MASTER_ADDR=node07' given=FERRY_RENDEZVOUS=node07:1700
apart "$torch" 'RANK=0 MASTER_PORT=29500' 'RANK=1 MASTER_PORT=38500'
apart "$torch $given" 'RANK=0 MASTER_PORT=29500' 'RANK=1 MASTER_PORT=29501'
apart "$torch ${given}0" 'RANK=0 TORCHELASTIC_RUN_ID=a' 'RANK=1 TORCHELASTIC_RUN_ID=b'
apart "SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=1 ${given}1" 'SLURM_PROCID=0 SLURM_STEP_ID=0' \
    'SLURM_PROCID=1 SLURM_STEP_ID=1'
apart "OMPI_COMM_WORLD_SIZE=2 ${given}2" 'OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=a' \
    'OMPI_COMM_WORLD_RANK=1 PMIX_NAMESPACE=b'
