# shellcheck shell=bash disable=SC2034
# What the launch tests share. Each is given the ferry command and the rank program.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
ferry=$1
rank=${2:-}

# worlds SIZE [TIMES]: each rank of such a world has spoken that often, and no other rank has.
worlds() {
    local r
    for ((r = 0; r < $1; r++)); do says out "^rank $r of $1\$" "${2:-1}"; done
    says out '^rank ' $(($1 * ${2:-1}))
}

# What must hold under every launcher, given as a command that starts 3 ranks.
check_launcher() {
    expect 0 "$@" "$rank" announced world child together
    worlds 3 4
    says out '^announced (0 of 3, local 0|1 of 3, local 1|2 of 3, local 2)$' 3
    says err 'another process on this host is rank' 6
}
