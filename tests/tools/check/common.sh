# shellcheck shell=bash disable=SC2034
# What the tests of `ferry check` share. Each is given the ferry command.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
ferry=$1
patience=230

# check STATUS ARGUMENT... keeps the report, with the errors, as the standard output.
check() {
    # shellcheck disable=SC2016
    expect "$1" sh -c 'exec "$0" check "$@" 2>&1' "$ferry" "${@:2}"
}

reports() {
    local pattern
    for pattern; do says out "$pattern"; done
}
