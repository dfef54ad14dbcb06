#!/usr/bin/env bash
# Runs a command in an empty folder that is also its TMPDIR, and fails if it leaves anything behind.
# Where namespaces are allowed, its /dev/shm and System V memory are its own, and are checked too.
set -euo pipefail
export UCX_NET_DEVICES=lo

apart=(unshare --map-root-user --mount --ipc)
if [[ ${IS_APART:-} == yes ]]; then
    mount -t tmpfs none /dev/shm
elif "${apart[@]}" mount -t tmpfs none /dev/shm 2>/dev/null; then
    IS_APART=yes exec "${apart[@]}" "$0" "$@"
else
    echo "There are no namespaces here, so leftovers in shared memory go unchecked."
fi

TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
(cd "$TMPDIR" && "$@")

left=$(find "$TMPDIR" -mindepth 1)
if [[ ${IS_APART:-} == yes ]]; then
    left+=$("$(dirname "$0")/leftovers.sh")
fi
[[ -z $left ]] || {
    printf 'Left behind:\n%s\n' "$left"
    exit 1
}
