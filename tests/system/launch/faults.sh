#!/usr/bin/env bash
# A broken installation is an error on every rank, under the launcher that follows the rank program.
# That must start 3 ranks. srun is tried with each of its interfaces.
# shellcheck source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"
launcher=("${@:3}")
need mpirun.openmpi mpirun.mpich
faulty=$(dirname "$(realpath "$0")")/faulty.sh
installed=$(realpath "$(dirname "$ferry")/../lib")

# A launcher may kill the ranks at the first exit. Here each stays until all have had their answer.
# shellcheck disable=SC2016
together='"$@"; status=$?; echo >>"$0"; until [ $(wc -l <"$0") = 3 ]; do sleep 0.02; done; exit $status'
export OMPI_MCA_odls_base_sigkill_timeout=0 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp

# job STATUS RANK FAULT [VARIABLE...]
job() {
    expect "$1" "${launcher[@]}" sh -c "$together" "$(mktemp -p "$scratch")" \
        env FERRY_BACKEND=mpi "${@:4}" "$faulty" "$2" "$3" "$installed" "$scratch" "$rank" world
}

# refused MESSAGE RANK FAULT [VARIABLE...]
refused() {
    job failure "${@:2}"
    says err "^FERRY_ERR_.*$1" 3
}

check_faults() {
    refused 'does not match the launcher' 2 mismatch
    refused 'file too short' 0 library
    refused 'libferry-mpi.so was not found' 1 mpi

    [[ ${launcher[*]} =~ openmpi|pmix ]] || return 0
    # The ranks then wait in different places, and only the deadline tells those with the plugin.
    refused '(needs the pmix plugin|libferry-pmix.so was not found)' 2 pmix FERRY_BOOT_TIMEOUT=200ms
    says err '^FERRY_ERR_.*libferry-pmix.so was not found' 1
}

if [[ $3 == srun ]]; then
    for interface in pmix pmi2 none; do
        launcher=("${@:3}" "--mpi=$interface")
        expect 0 "${launcher[@]}" "$rank" world
        worlds 3
        check_faults
    done
else
    check_faults
fi

if [[ ${launcher[*]} == *hydra* ]]; then
    refused 'but rank 1 MPICH Version: 0.1' 1 "$(dirname "$rank")/other-release.so"
fi

[[ ${launcher[*]} == *"openmpi n1,n2"* ]] || exit 0
# Across hosts, Open MPI's variables name no place to meet. Each cure that is named must work.
refused 'FERRY_RENDEZVOUS=.*FERRY_BOOT_PLUGINS=mpi' all pmix FERRY_BOOT_TIMEOUT=100ms
for cure in FERRY_RENDEZVOUS=n1:7000 FERRY_BOOT_PLUGINS=mpi; do
    job 0 2 pmix "$cure"
    worlds 3
done
