# shellcheck shell=bash
# The harness for tests that are bash scripts. Source it first:
#
#     . "$(dirname "$0")/../../support/harness.sh"
#     expect 2 "$ferry" run -n 0 true
#     says err 'at least 1'
#
# It stops the script at any error, and makes the folder $scratch. At the exit it calls finish(),
# which a script may define, and removes the folder.
set -euo pipefail
ulimit -c 0
scratch=$(mktemp -d)
finish() { :; }
trap 'finish; rm -rf "$scratch"' EXIT
touch "$scratch/out" "$scratch/err"

# fail MESSAGE also shows the output of the last `expect`.
fail() {
    echo "FAILED: $1"
    tail -n 30 "$scratch/out" "$scratch/err"
    exit 1
} >&2

# skip REASON ends the test as skipped, or as failed under CI=true, where nothing may be missing.
skip() {
    echo "cannot test: $1"
    if [ "${CI:-}" = true ]; then exit 1; fi
    exit 77
}

# need PROGRAM...
need() {
    local program
    for program; do command -v "$program" >/dev/null || skip "$program is not installed"; done
}

# isolate "$@" starts the script again with a network, a host name and mounts of its own.
isolate() {
    if [ -z "${TEST_IS_ISOLATED:-}" ]; then
        need unshare ip
        unshare -n -u -m true 2>/dev/null || skip "namespaces need root"
        rm -rf "$scratch"
        TEST_IS_ISOLATED=1 exec unshare -n -u -m "$0" "$@"
    fi
    ip link set lo up
    hostname localhost
}

# expect STATUS COMMAND... runs a program for at most $patience seconds, and keeps its output in
# $scratch/out and $scratch/err. STATUS may be "failure", which is any but 0.
patience=60
expect() {
    local wanted=$1 status=0
    shift
    echo "$*"
    timeout -k 5 "$patience" "$@" >"$scratch/out" 2>"$scratch/err" || status=$?
    if [ "$wanted" = failure ] && [ $status != 0 ] && [ $status != 124 ]; then return; fi
    [ $status = "$wanted" ] || fail "its status is $status, not $wanted"
}

# says out|err PATTERN [TIMES]: some lines of that output match, or just so many.
says() {
    local found
    found=$(grep -cE -- "$2" "$scratch/$1" || true)
    if [ $# = 2 ] && [ "${found:-0}" != 0 ]; then return; fi
    [ "$found" = "${3:-some}" ] || fail "$found lines of std$1 match '$2', not ${3:-some}"
}

# lacks out|err PATTERN
lacks() {
    says "$1" "$2" 0
}

# eventually COMMAND... waits 30 s or more for it to succeed.
eventually() {
    local tries
    for ((tries = 0; tries < 1500; tries++)); do
        if "$@"; then return; fi
        sleep 0.02
    done
    fail "never came true: $*"
}
