#!/usr/bin/env bash
# Stands between a launcher and its ranks, and gives one rank a broken installation:
#
#     faulty.sh RANK|all FAULT LIBRARY_FOLDER SCRATCH COMMAND...
#
#     mismatch    mpi.library names the MPI that the launcher does not belong to
#     library     MPI's own library cannot be loaded
#     mpi, pmix   that plugin is not installed
#     FILE.so     that file is preloaded
set -euo pipefail
who=$1 fault=$2 installed=$3 scratch=$4
shift 4
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}
[[ $who == all || $who == "$rank" ]] || exec "$@"

folder=$(mktemp -d -p "$scratch")
case $fault in
mismatch)
    export FERRY_MPI_LIBRARY=mpich
    [[ ! -v PMI_RANK ]] || FERRY_MPI_LIBRARY=openmpi
    ;;
library) touch "$folder/"{libmpi.so.40,libmpi.so.12,libmpich.so.12} ;;
*.so) export LD_PRELOAD=$fault ;;
*)
    # Plugins are looked for beside the libferry that was loaded.
    cp "$installed"/libferry.so.? "$folder"
    cp -rs "$installed/ferry" "$folder"
    rm -f "$folder/ferry/libferry-$fault.so"
    ;;
esac
LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$@"
