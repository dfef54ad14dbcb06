#!/usr/bin/env bash
# Runs a command beside a real Slurm cluster: cluster.sh COMMAND...
# Under three-hosts.sh its nodes are n1, n2 and n3. Otherwise it has one node, and a network of its
# own. It ends with the command, and takes root.
# shellcheck source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"
PATH=$PATH:/usr/sbin
need munged mungekey slurmctld slurmd srun sinfo
if [[ -v FERRYTEST_HOSTS ]]; then
    controller=head nodes='n[1-3]' addresses='10.77.0.[1-3]'
else
    isolate "$@"
    ip address add 10.77.0.1/32 dev lo # Slurm resolves no name on a host that has only loopback
    controller='localhost(127.0.0.1)' nodes=localhost addresses=127.0.0.1
fi

daemons=()
finish() {
    local daemon
    for daemon in "${daemons[@]}"; do
        kill "$daemon" || true
        wait "$daemon" || true
    done
}
start() {
    "$@" >>"$scratch/err" 2>&1 &
    daemons=($! "${daemons[@]}")
}

chmod 755 "$scratch"
mkdir "$scratch/"{state,tmp-{localhost,n1,n2,n3}}
export SLURM_CONF=$scratch/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$controller
SlurmUser=root
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool-%n
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd-%n.pid
TmpFS=$scratch/tmp-%n
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
TopologyPlugin=topology/tree
NodeName=$nodes NodeAddr=$addresses CPUs=8
PartitionName=all Nodes=ALL Default=YES
END
printf 'SwitchName=leaf Nodes=%s\nSwitchName=spine Switches=leaf\n' "$nodes" >"$scratch/topology.conf"
# Cgroups are not used, but slurmd would look for them, and the simulated hosts have none.
echo CgroupPlugin=cgroup/v1 >"$scratch/cgroup.conf"
mungekey -c -k "$scratch/munge.key"
start munged -F --key-file="$scratch/munge.key" --socket="$scratch/munge.socket" \
    --pid-file="$scratch/munge.pid" --seed-file="$scratch/munge.seed"
eventually test -S "$scratch/munge.socket"
start slurmctld -D -i
if [[ -v FERRYTEST_HOSTS ]]; then
    for node in n1 n2 n3; do start "$(dirname "$0")/../hosts/on-host.sh" $node exec slurmd -D; done
else
    start slurmd -D
fi
is_idle() { [ "$(timeout 2 sinfo -h -o %t)" = idle ]; }
eventually is_idle

"$@"
