#!/usr/bin/env bash
# Start-up under a real srun.
# shellcheck source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"
"$ferry" info --plugins | grep -E '^  pmix .*ready' >/dev/null || skip "the pmix plugin was not built"
[ -n "${TEST_IS_ISOLATED:-}" ] || { "$(dirname "$0")/cluster.sh" "$0" "$@"; exit; }

for interface in pmix pmi2 none; do
    check_launcher srun --mpi=$interface -n 3
done
expect 0 env FERRY_LOG=debug srun --mpi=pmix -n 2 "$rank" world
says err 'plugin pmix says rank' 2
expect 0 env FERRY_BOOT_PLUGINS=absent:PMIX_NAMESPACE srun --mpi=pmix -n 2 "$rank" world switch
worlds 2
says out '^switch leaf$' 2
expect failure env FERRY_BOOT_TIMEOUT=2s srun --mpi=none -n 3 "$rank" 2:exit=0 world
says err 'TIMEOUT: start-up: rank 2 of 3 has not arrived' 2

# The nearest launcher counts, and where that cannot be told the error names both.
expect 0 "$ferry" run -n 1 srun --mpi=none -n 3 "$rank" world
worlds 3
expect 0 srun --mpi=pmix -n 1 "$ferry" run -n 3 "$rank" world
worlds 3
expect 3 env RANK=4 WORLD_SIZE=5 srun --mpi=none -n 2 "$rank" world
says err 'two launchers .* RANK=4 WORLD_SIZE=5 and SLURM_PROCID=[01] SLURM_STEP_NUM_TASKS=2' 2

# The mpi plugin follows the interface, and refuses what MPI would make a mess of.
built_for() { [ -e "$(dirname "$ferry")/../lib/ferry/mpi-$1.so" ]; }
built_for openmpi && built_for mpich || exit 0
export FERRY_BACKEND=mpi UCX_TLS=sm,self OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
# shellcheck disable=SC2016
apart=(sh -c 'FERRY_HOST=host$SLURM_PROCID exec "$@"' sh)

for interface in pmix pmi2; do
    expect 0 env FERRY_LOG=info srun -n 2 "--mpi=$interface" "$rank" world world
    worlds 2 2
    says err 'mpi serves world'
done
expect 3 srun -n 2 --mpi=none "$rank" world
says err 'does not match the launcher, which is srun without' 2

# srun's PMI is left to MPI only where the backend lists mpi.
expect 0 env FERRY_BACKEND=inmem,mpi FERRY_LOG=info srun -n 2 --mpi=pmi2 "${apart[@]}" "$rank" world
says err 'mpi serves world'
expect 3 env FERRY_BACKEND= FERRY_DEFAULT_TRANSPORTS=inmem,mpi srun -n 2 --mpi=pmi2 "${apart[@]}" \
    "$rank" world
says err "srun's PMI serves one client" 2
