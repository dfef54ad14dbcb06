#!/bin/bash
# Runs a command on the launch host of a simulated cluster: three-hosts.sh COMMAND...
#
# The hosts n1, n2 and n3 are namespaces, each with its own name, network, IPC and /dev/shm. Their
# eth0 is joined to the launch host's bridge by the link v1, v2 or v3. The machine's own network is
# neither touched nor reachable, and everything ends with the command. on-host.sh starts a command on
# a host. Without root the exit status is 77, for "skipped", except in CI.
set -euo pipefail

if (($# == 0)); then
    echo "usage: ${0##*/} COMMAND..." >&2
    exit 2
fi

if (($$ != 1)) || [[ ! -v FERRYTEST_HOSTS ]]; then
    isolate=(unshare --net --uts --mount --pid --fork --kill-child --mount-proc)
    if ! problem=$("${isolate[@]}" ip link add probe type veth 2>&1); then
        echo "cannot make hosts, which takes root, util-linux and iproute2: $problem" >&2
        [[ ${CI:-} == true ]] && exit 1
        exit 77
    fi
    FERRYTEST_HOSTS=/dev/shm/hosts exec "${isolate[@]}" "$BASH" "$0" "$@"
fi

# UCX finds network devices in sysfs, which shows those of whoever mounted it.
private_mounts='mount -t sysfs sysfs /sys; mount -t tmpfs tmpfs /dev/shm'
sh -ec "$private_mounts"
mkdir "$FERRYTEST_HOSTS"
printf '%s\n' '127.0.0.1 localhost' '10.77.0.254 head' '10.77.0.'{'1 n1','2 n2','3 n3'} \
    >"$FERRYTEST_HOSTS/names"
mount --bind "$FERRYTEST_HOSTS/names" /etc/hosts
hostname head
ip -batch - <<END
link set lo up
link add bridge type bridge
address add 10.77.0.254/24 dev bridge
link set bridge up
END

for number in 1 2 3; do
    # Without an IPC namespace, UCX would use shared memory between the hosts.
    unshare --net --uts --mount --ipc \
        sh -ec "hostname n$number; $private_mounts; exec sleep infinity" &
    holder=$!
    disown
    until [[ $(<"/proc/$holder/comm") == sleep ]]; do sleep 0.01; done
    export "FERRYTEST_HOST_n$number=$holder"
    ip link add "v$number" type veth peer name eth0 netns "$holder"
    ip link set "v$number" master bridge up
    nsenter --target "$holder" --net ip -batch - <<END
link set lo up
address add 10.77.0.$number/24 dev eth0
link set eth0 up
END
done

# UCX passes over a device that the kernel does not yet report as running.
for number in 1 2 3; do
    holder=FERRYTEST_HOST_n$number
    until [[ $(<"/proc/${!holder}/root/sys/class/net/eth0/operstate") == up &&
        $(<"/sys/class/net/v$number/operstate") == up ]]; do sleep 0.01; done
done

# Open MPI names its folder after host and pid, which are the same in every such cluster.
export OMPI_MCA_orte_tmpdir_base=/dev/shm PRTE_MCA_prte_tmpdir_base=/dev/shm
"$@"
