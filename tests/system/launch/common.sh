# shellcheck shell=bash disable=SC2034
# What the launch tests share. Each is given the ferry command and the rank program.
set -euo pipefail
ferry=$1
rank=${2:-}

skip() {
    echo "cannot test: $1"
    if [ "${CI:-}" = true ]; then exit 1; fi
    exit 77
}

need() {
    local program
    for program; do command -v "$program" >/dev/null || skip "$program is not installed"; done
}

# Starts the script again with a network and a host name of its own.
isolate() {
    if [ -z "${LAUNCH_TEST_ISOLATED:-}" ]; then
        need unshare ip
        unshare -n -u -m true 2>/dev/null || skip "namespaces need root"
        LAUNCH_TEST_ISOLATED=1 exec unshare -n -u -m "$0" "$@"
    fi
    ip link set lo up
    hostname localhost
}

# Makes the folder $scratch, and has finish() called at the exit.
begin() {
    scratch=$(mktemp -d)
    trap 'finish; rm -rf "$scratch"' EXIT
}
finish() { :; }

fail() {
    echo "FAILED: $1"
    tail -n 30 "$scratch/out" "$scratch/err"
    exit 1
}

# expect STATUS COMMAND... keeps the command's output for the checks below. STATUS may be "failure".
expect() {
    local wanted=$1 status=0
    shift
    echo "$*"
    timeout -k 5 60 "$@" >"$scratch/out" 2>"$scratch/err" || status=$?
    if [ "$wanted" = failure ] && [ $status != 0 ] && [ $status != 124 ]; then return; fi
    [ $status = "$wanted" ] || fail "its status is $status, not $wanted"
}

# says out|err PATTERN [TIMES]
says() {
    local found
    found=$(grep -cE -- "$2" "$scratch/$1" || true)
    if [ $# = 2 ] && [ "$found" != 0 ]; then return; fi
    [ "$found" = "${3:-some}" ] || fail "$found lines of std$1 match '$2', not ${3:-some}"
}

# worlds SIZE [TIMES]: each rank of such a world has spoken that often, and no other rank has.
worlds() {
    local r
    for ((r = 0; r < $1; r++)); do says out "^rank $r of $1\$" "${2:-1}"; done
    says out '^rank ' $(($1 * ${2:-1}))
}

# eventually COMMAND... waits up to 30 s for it to succeed.
eventually() {
    local tries
    for ((tries = 0; tries < 1500; tries++)); do
        if "$@"; then return; fi
        sleep 0.02
    done
    fail "never came true: $*"
}

# What must hold under every launcher, given as a command that starts 3 ranks.
check_launcher() {
    expect 0 "$@" "$rank" announced world child together
    worlds 3 4
    says out '^announced (0 of 3, local 0|1 of 3, local 1|2 of 3, local 2)$' 3
    says err 'another process on this host is rank' 6
}
