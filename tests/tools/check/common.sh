# shellcheck shell=bash
# What the tests of `ferry check` share. Each is given the ferry command.
set -euo pipefail
ferry=$1
ulimit -c 0

fail() {
    printf '%s\n' "$1, in:" "$output" >&2
    exit 1
}

# check STATUS ARGUMENT... leaves the report in $output.
check() {
    local wanted=$1 status=0
    shift
    output=$("$ferry" check "$@" 2>&1) || status=$?
    ((status == wanted)) || fail "ferry check $* exits with $status, not $wanted"
}

says() {
    local pattern
    for pattern; do
        grep -qE -- "$pattern" <<<"$output" || fail "'$pattern' is missing"
    done
}

lacks() {
    ! grep -qE -- "$1" <<<"$output" || fail "'$1' should not be there"
}
