#!/bin/bash
# Parts two hosts of 67, which are no neighbors in the mesh: three-hosts.sh parted.sh PROGRAM
#
# Each rank has a host name of its own. Ranks 0 and 33 are on n1 and n3, and all others on n2.
set -euo pipefail
export FERRY_BACKEND=ucx FERRY_LOG=error FERRY_UCX_LINK_TIMEOUT=2s UCX_TLS=tcp,self UCX_NET_DEVICES=eth0

size=67
hosts=n1
for ((rank = 1; rank < size; rank++)); do hosts+=,n$((rank == 33 ? 3 : 2)); done

{
    for ((rank = 0; rank < size; rank++)); do
        read -r line
        [[ $line == ready ]] || { echo "$line" && exit 1; }
    done
    bridge link set dev v1 isolated on
    bridge link set dev v3 isolated on
    told=$(timeout 10 cat | grep -cE '^FERRY_ERR_PEER_LOST for rank (0|33)$') || true
    echo "$told ranks of $size were told"
    ((told == size))
} < <("$(dirname "$0")/../../system/hosts/launch.sh" rendezvous "$hosts" "$1")
