#!/bin/bash
# The tests across hosts, one function each: three-hosts.sh check.sh SCENES TEST [ARGUMENT...]
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"

scenes=$1
shift
here=$(dirname "$0")
uneven=n1,n1,n1,n2,n3,n3

launch() { "$here/launch.sh" "$1" "$2" "$scenes" "$3"; }

# Compares the text that it is given with the standard input.
compare() { diff -u - <(echo "$1") || fail "the ranks saw something else"; }

# layout LAUNCHER WORLD_BACKEND HOST_BACKEND. The numbers in hexadecimal have a bit for each member.
layout() {
    local seen
    seen=$(launch "$1" $uneven layout)
    compare "$seen" <<END
$2 on 3 hosts
n1 index=0 local=0 west host=07/$3 switch=37
n1 index=0 local=1 west host=07/$3 switch=37
n1 index=0 local=2 west host=07/$3 switch=37
n2 index=1 local=0 east host=08/self switch=08
n3 index=2 local=0 west host=30/$3 switch=37
n3 index=2 local=1 west host=30/$3 switch=37
END
}

scattered_layout() {
    local seen
    seen=$(launch rendezvous n3,n1,n3,n2,n1,n3 layout)
    compare "$seen" <<END
ucx on 3 hosts
n3 index=0 local=0 west host=25/inmem switch=37
n1 index=1 local=0 west host=12/inmem switch=37
n3 index=0 local=1 west host=25/inmem switch=37
n2 index=2 local=0 east host=08/self switch=08
n1 index=1 local=1 west host=12/inmem switch=37
n3 index=0 local=2 west host=25/inmem switch=37
END
}

# Each host gets two live interfaces that UCX would prefer. As with a container bridge, the first has
# the same address on all; to the second, no other host has a route.
add_misleading_interfaces() {
    local number
    for number in 1 2 3; do
        "$here/on-host.sh" "n$number" "set -e
            ip route add default dev eth0
            ip link add docker0 up type veth peer name apart
            ip address add 10.78.0.1/24 dev docker0
            ip address add 10.79.$number.1/24 dev apart
            ip link set apart up
            until grep -qx up /sys/class/net/docker0/operstate; do sleep 0.01; done
            until grep -qx up /sys/class/net/apart/operstate; do sleep 0.01; done"
    done
}

misleading_addresses() {
    add_misleading_interfaces
    FERRY_LOG=info layout rendezvous ucx inmem 2>"$scratch/err"
    says err 'ucx: UCX [0-9.]+ on eth0$' 6
    FERRY_UCX_DEVICES=eth0 FERRY_UCX_WATCH_INTERFACE=eth0 layout rendezvous ucx inmem
    FERRY_BACKEND=inmem,socket layout rendezvous socket inmem
}

errors_name_the_interfaces() {
    add_misleading_interfaces
    local run=(expect failure "$here/launch.sh" rendezvous "n1,n2,n3" "$scenes" layout)
    export FERRY_BACKEND=ucx FERRY_LOG=error
    FERRY_UCX_WATCH_INTERFACE=absent "${run[@]}"
    says err "'absent' is up .* ucx.watch_interface" 3
    "$here/on-host.sh" n1 "ip route del default"
    "$here/on-host.sh" n2 "ip route del default"
    "$here/on-host.sh" n3 "ip route del default"
    FERRY_UCX_WATCH_INTERFACE=apart "${run[@]}"
    says err 'tried 10.79.[123].1 on apart .* ucx.watch_interface' 3
    FERRY_UCX_DEVICES=docker0 "${run[@]}"
    says err 'which tried (tcp/)?docker0'
}

bytes_sent() { cat /sys/class/net/v[123]/statistics/rx_bytes | paste -sd+; }

# kib_moved LEVELS SCENE
kib_moved() {
    local before=$(($(bytes_sent)))
    FERRY_LEVELS=$1 launch rendezvous n1,n2,n3,n1,n2,n3,n1,n1 "$2" || return
    echo $((($(bytes_sent) - before) / 1024))
}

# Each scene makes 4 calls on 1 MiB. Among 3 hosts an allreduce must move that 4 times over the
# network and a bcast twice; a tenth more is allowed for headers and start-up.
traffic() {
    local scene least two one
    for scene in allreduce:4 bcast:2; do
        least=$((4 * 1024 * ${scene#*:}))
        two=$(kib_moved on "${scene%:*}")
        one=$(kib_moved off "${scene%:*}")
        echo "${scene%:*}: $two KiB in two levels, $one KiB in one"
        ((two >= least)) || fail "some data did not cross the network"
        ((two <= least * 11 / 10)) || fail "a host's data crossed the network more than once"
        ((two < one)) || fail "two levels saved nothing"
    done
}

# after_ready HOSTS SCENE COMMAND... prints, sorted, what the ranks say once the command has run.
after_ready() {
    local word
    { launch rendezvous "$1" "$2" || true; } | {
        read -r word
        "${@:3}"
        { echo "$word"; timeout 40 cat || echo "some rank was still waiting"; } | grep -vx ready | sort
    }
}

killed_rank() {
    compare "$(after_ready $uneven die true)" <<END
n1 has FERRY_ERR_PEER_LOST for n3, rank 5
n1 has FERRY_ERR_PEER_LOST for n3, rank 5
n1 has FERRY_ERR_PEER_LOST for n3, rank 5
n2 has FERRY_ERR_PEER_LOST for n3, rank 5
n3 has FERRY_ERR_PEER_LOST for n3, rank 5
END
}

# No rank on its own host can tell.
killed_lone_rank() {
    compare "$(after_ready n1,n2 die true)" <<<"n1 has FERRY_ERR_PEER_LOST for n2, rank 1"
}

unplug_n2_briefly() {
    ip link set v2 nomaster
    sleep 1.3
    ip link set v2 master bridge
}

# The end of its connections is lost, and must be sent again.
killed_in_an_outage() {
    compare "$(after_ready n1,n2 die_later unplug_n2_briefly)" \
        <<<"n1 has FERRY_ERR_PEER_LOST for n2, rank 1"
}

# Off the bridge, n2's link still looks up, and its packets vanish.
cut_link() {
    local said
    said=$(after_ready $uneven work ip link set v2 nomaster)
    compare "$(sed '/^n2/s/n[13], .*/another/' <<<"$said")" <<END
n1 has FERRY_ERR_PEER_LOST for n2, rank 3
n1 has FERRY_ERR_PEER_LOST for n2, rank 3
n1 has FERRY_ERR_PEER_LOST for n2, rank 3
n2 has FERRY_ERR_PEER_LOST for another
n3 has FERRY_ERR_PEER_LOST for n2, rank 3
n3 has FERRY_ERR_PEER_LOST for n2, rank 3
END
}

# cut_off HOSTS LINK: what each host's ranks say after a shrink across that cut.
cut_off() {
    FERRY_UCX_LINK_TIMEOUT=1s FERRY_BOOT_TIMEOUT=4s after_ready "$1" go_on ip link set "$2" nomaster | uniq
}

a_majority_goes_on() {
    compare "$(cut_off n1,n1,n2,n3,n3 v1)" <<END
n1 is refused with FERRY_ERR_PEER_LOST
n2 goes on with 2@n2 3@n3 4@n3
n3 goes on with 2@n2 3@n3 4@n3
END
}

unplug_n2_until_n1_has_gone_on() {
    local line
    ip link set v2 nomaster
    read -r line
    sleep 0.3
    ip link set v2 master bridge
    echo "$line"
}

# The lowest rank wins the tie by a timeout, and no link is given up. Once the cut has healed,
# n1's closed connection must not pass for a dead rank's.
a_tie_and_a_cut_that_heals() {
    export FERRY_TIMEOUT=1500ms FERRY_UCX_LINK_TIMEOUT=off FERRY_BOOT_TIMEOUT=6s
    compare "$(after_ready n1,n2 go_on unplug_n2_until_n1_has_gone_on)" <<END
n1 goes on with 0@n1
n2 is refused with FERRY_ERR_PEER_LOST
END
}

unplug_n1_soon() {
    sleep 0.3
    ip link set v1 nomaster
}

# No connection to the leader is closed.
the_leaders_host_fails() {
    export FERRY_UCX_LINK_TIMEOUT=1s FERRY_BOOT_TIMEOUT=off
    compare "$(after_ready n1,n2,n3 lose_the_leader unplug_n1_soon)" <<END
n2 goes on with 1@n2 2@n3
n3 goes on with 1@n2 2@n3
END
}

a_newcomer_from_another_host() {
    compare "$(after_ready n1,n2,n3,n1 rejoin true)" <<END
n2 goes on with 1@n2 2@n3 -1@n1
n3 goes on with 1@n2 2@n3 -1@n1
the newcomer goes on with 1@n2 2@n3 -1@n1
END
}

# Gives n1 and n2 an eth1, on a bridge of its own through w1 and w2. The detector stays on eth0.
# Without ARP to fail, a cut there is as silent as one behind a router.
add_second_network() {
    local number holder
    ip link add second up type bridge
    for number in 1 2; do
        holder=FERRYTEST_HOST_n$number
        ip link add "w$number" master second up type veth \
            peer name eth1 address "2:0:0:0:0:$number" netns "${!holder}"
        "$here/on-host.sh" "n$number" "ip address add 10.76.0.$number/24 dev eth1
            ip link set eth1 up
            ip neighbour add 10.76.0.$((3 - number)) lladdr 2:0:0:0:0:$((3 - number)) dev eth1"
    done
    for number in 1 2; do
        "$here/on-host.sh" "n$number" \
            "until grep -qx up /sys/class/net/eth1/operstate; do sleep 0.01; done"
    done
    export FERRY_UCX_LINK_TIMEOUT=1s
}

# The cut misses the detector. A send must not block in connecting, where no timeout could end it.
cut_before_connecting() {
    add_second_network
    export FERRY_LEVELS=off FERRY_TIMEOUT=3s UCX_NET_DEVICES=eth1
    compare "$(after_ready n1,n2 work_later ip link set w2 nomaster | cut -d' ' -f1-3)" <<END
n1 has FERRY_ERR_TIMEOUT
n2 has FERRY_ERR_TIMEOUT
END
}

# The detector is told to use the network that carries the data.
cut_watched_network() {
    add_second_network
    export FERRY_UCX_DEVICES=eth1 FERRY_UCX_WATCH_INTERFACE=eth1
    compare "$(after_ready n1,n2 work ip link set w2 nomaster)" <<END
n1 has FERRY_ERR_PEER_LOST for n2, rank 1
n2 has FERRY_ERR_PEER_LOST for n1, rank 0
END
}

# Of equal interfaces, UCX takes one that has no default route.
shun() {
    local number
    for number in 1 2; do "$here/on-host.sh" "n$number" "ip route append default dev $1"; done
}

# New connections over eth0 get a source that cannot be answered. UCX's keep theirs.
spoil_all_that_ucx_does_not_use() {
    local number
    ip link set w2 nomaster
    for number in 1 2; do
        "$here/on-host.sh" "n$number" "ip route replace 10.77.0.0/24 dev eth0 src 10.78.0.1"
    done
}

# UCX listens on both networks, and on an address that both hosts have, but takes only eth0.
cut_unused_network() {
    local number
    add_second_network
    for number in 1 2; do
        "$here/on-host.sh" "n$number" "ip link add spare up type veth peer name spare_end
            ip address add 10.78.0.1/24 dev spare
            ip link set spare_end up"
    done
    shun eth1
    shun spare
    compare "$(after_ready n1,n2 doze spoil_all_that_ucx_does_not_use)" <<END
n1 has FERRY_OK for nobody, rank -1
n2 has FERRY_OK for nobody, rank -1
END
}

# A firewall on eth1 admits only UCX's own ports. It sends all else to a card that does not exist.
admit_only_ucx() {
    local number
    export UCX_TCP_PORT_RANGE=20000-20099 FERRY_UCX_DEVICES=eth1 FERRY_UCX_WATCH_INTERFACE=eth0
    for number in 1 2; do
        "$here/on-host.sh" "n$number" "set -e
            ip neighbour add 10.76.0.9 lladdr 2:0:0:0:0:9 dev eth1
            ip route add 10.76.0.0/24 via 10.76.0.9 table 9
            ip rule add priority 1 sport $UCX_TCP_PORT_RANGE table main
            ip rule add priority 2 dport $UCX_TCP_PORT_RANGE table main
            ip rule add priority 3 table 9"
    done
}

firewall() {
    add_second_network
    admit_only_ucx
    compare "$(after_ready n1,n2 doze true)" <<END
n1 has FERRY_OK for nobody, rank -1
n2 has FERRY_OK for nobody, rank -1
END
}

"$@"
