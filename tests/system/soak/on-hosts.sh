#!/usr/bin/env bash
# Runs a command beside three simulated hosts, and fails if it leaves anything behind on them.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
[[ -v FERRYTEST_HOSTS ]] || exec "$here/../hosts/three-hosts.sh" "$0" "$@"

export TMPDIR=/dev/shm # each host's own
"$@"
left=$(for host in n1 n2 n3; do "$here/../hosts/on-host.sh" $host "$here/leftovers.sh"; done)
[[ -z $left ]] || {
    printf 'Left behind:\n%s\n' "$left"
    exit 1
}
