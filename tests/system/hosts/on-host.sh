#!/bin/bash
# Stands in for ssh under three-hosts.sh: on-host.sh [OPTION...] HOST COMMAND...
# As with ssh, a shell on the host reads the command's words. Options are ignored.
set -euo pipefail

while [[ ${1:-} == -* ]]; do shift; done
holder=FERRYTEST_HOST_${1:-}
if [[ ${1:-} != n[123] || ! -v $holder ]]; then
    echo "${0##*/}: there is no host '${1:-}'; three-hosts.sh makes n1, n2 and n3" >&2
    exit 255
fi
shift
exec nsenter --target "${!holder}" --net --uts --mount --ipc --wd="$PWD" "$BASH" -c "$*"
