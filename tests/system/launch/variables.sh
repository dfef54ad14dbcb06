#!/usr/bin/env bash
# What launchers' variables mean: announced ranks never become worlds of one.
# shellcheck source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"

# announces ANSWER VARIABLE...
announces() {
    expect 0 env "${@:2}" "$rank" announced
    says out "^announced $1\$" 1
}
announces '0 of 1, local 0' A=1
announces '2 of 5, local -1' FERRY_RANK=2 FERRY_SIZE=5
announces '2 of 5, local 1' RANK=2 WORLD_SIZE=5 LOCAL_RANK=1
announces '3 of 4, local 0' PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=0
announces '1 of 8, local 1' SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1
announces '5 of 16, local -1' RANK=5 WORLD_SIZE=16 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0
announces '1 of 2, local -1' RANK=0 WORLD_SIZE=1 PMI_RANK=1 PMI_SIZE=2

# nearest ANSWER OUTER INNER: a process that has the outer variables starts one with both.
nearest() {
    expect 0 sh -c "$2 sh -c '$3 \"\$0\" announced; true' '$rank'"
    says out "^announced $1, " 1
}
launchers=('FERRY_RANK=1 FERRY_SIZE=2' 'RANK=2 WORLD_SIZE=3' 'PMI_RANK=3 PMI_SIZE=4'
    'OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=5' 'SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=6')
for outer in "${launchers[@]}"; do
    for i in "${!launchers[@]}"; do nearest "$((i + 1)) of $((i + 2))" "$outer" "${launchers[i]}"; done
done
nearest '0 of 1' 'PMI_RANK=1 PMI_SIZE=2' 'RANK=0 WORLD_SIZE=1 TORCHELASTIC_RUN_ID=x'
nearest '0 of 1' 'FERRY_RANK=0 FERRY_SIZE=1' 'PMI_RANK=1 PMI_SIZE=2'
# A launcher's daemon on another host hands over the outer job's variables with its own.
announces '1 of 3, local -1' FERRY_RANK=0 FERRY_SIZE=1 FERRY_RUN=/proc/0/fd/0 PMI_RANK=1 PMI_SIZE=3
announces '1 of 3, local -1' RANK=1 WORLD_SIZE=3 PMI_RANK=1 PMI_SIZE=3

alone() {
    expect 0 env "$@" "$rank" world world
    worlds 1 2
}
alone A=1
alone FERRY_RANK=0 FERRY_SIZE=1 PMI_RANK=1 PMI_SIZE=2
alone FERRY_RANK= FERRY_SIZE= RANK=7
alone SLURM_PROCID=0 SLURM_NTASKS=8 # a batch script, outside any step

# refuses MESSAGE VARIABLE...
refuses() {
    expect 3 env "${@:2}" "$rank" world
    says err "$1" 1
}
refuses 'CONFIG: two launchers .* RANK=0 WORLD_SIZE=2 and PMI_RANK=1 PMI_SIZE=3' RANK=0 WORLD_SIZE=2 \
    PMI_RANK=1 PMI_SIZE=3
refuses 'CONFIG: FERRY_SIZE is not set' FERRY_RANK=1
refuses 'CONFIG: FERRY_RANK is not set' FERRY_SIZE=2
refuses "CONFIG: FERRY_RANK is '2'.* from 0 to 1" FERRY_RANK=2 FERRY_SIZE=2
refuses "CONFIG: FERRY_SIZE is '2.5'" FERRY_RANK=0 FERRY_SIZE=2.5
refuses "CONFIG: FERRY_SIZE is '4294967298'" FERRY_RANK=0 FERRY_SIZE=4294967298
refuses 'CONFIG: FERRY_SIZE announces 2 ranks.*FERRY_RENDEZVOUS' FERRY_RANK=0 FERRY_SIZE=2
refuses "CONFIG: FERRY_RENDEZVOUS is 'host'" FERRY_RANK=0 FERRY_SIZE=2 FERRY_RENDEZVOUS=host
refuses 'CONFIG: FERRY_RENDEZVOUS is set, but' FERRY_RENDEZVOUS=@unused
refuses 'CONFIG: WORLD_SIZE announces 4 ranks' RANK=1 WORLD_SIZE=4
refuses 'CONFIG: WORLD_SIZE is 4 .*RANK is not' WORLD_SIZE=4 MASTER_ADDR=localhost
refuses 'CONFIG: PMI_SIZE announces 2 ranks' PMI_RANK=1 PMI_SIZE=2
refuses 'CONFIG: PMI_FD is 99, which is not an open socket' PMI_RANK=1 PMI_SIZE=2 PMI_FD=99
refuses 'CONFIG: .*PMI_PORT' PMI_PORT=unused
refuses 'CONFIG: SLURM_STEP_NODELIST is' SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=1 \
    SLURM_STEP_ID=0 'SLURM_STEP_NODELIST=n[1'
absent=(FERRY_BOOT_PLUGINS=absent:PMIX_NAMESPACE PMIX_NAMESPACE=job PMIX_RANK=0)
unreached='PLUGIN: start-up: no plugin can reach the other ranks'
two=(OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2)
refuses "$unreached .*libferry-absent.so" "${absent[@]}"
refuses "$unreached .*none in boot.plugins" "${absent[@]}" "${two[@]}" FERRY_BOOT_PLUGINS=a:B
refuses "$unreached .*libferry-absent.so" "${absent[@]}" "${two[@]}" FERRY_BOOT_TIMEOUT=off
refuses "$unreached .*libferry-absent.so" 'FERRY_BOOT_PLUGINS=absent:printf()' \
    PMI_RANK=1 PMI_SIZE=2 PMI_FD=0 FERRY_BOOT_TIMEOUT=10ms
says err 'libferry-absent.so.*Staying for boot.timeout, 0.01 s' 1

# A plugin is not even looked for without its sign.
alone FERRY_LOG=info 'FERRY_BOOT_PLUGINS=absent:NO_SUCH_VARIABLE, absent:no_such_function()'
says err absent 0
alone FERRY_LOG=info FERRY_BOOT_PLUGINS=absent
says err 'skipping absent'

# torchrun on one host needs no port.
# shellcheck disable=SC2016
expect 0 bash -c 'for r in 2 1 0; do RANK=$r WORLD_SIZE=3 LOCAL_WORLD_SIZE=3 MASTER_ADDR=job$$ \
    "$0" world world & done; wait' "$rank"
worlds 3 2
