#!/usr/bin/env bash
# links.sh FERRY KNOWN_LINKS SLOW_SENDER: `ferry links` reports rightly, and finds a slow link.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
export LC_ALL=C FERRY_BACKEND=socket FERRY_SOCKET_INTERFACE=lo
ferry=$1 known_links=$2 slow_sender=$3

# known ARGUMENTS...: four ranks on three simulated hosts, under two switches.
known() {
    # shellcheck disable=SC2016 # each rank expands them
    "$ferry" run -n 4 bash -c 'hosts=(a a b c) switches=(left left left right)
        FERRY_HOST=${hosts[FERRY_RANK]} FERRY_SWITCH=${switches[FERRY_RANK]} exec "$@"' - \
        env LD_PRELOAD="$known_links" "$ferry" links "$@"
}

diff - <(known) <<'END' || fail "the report is wrong"
4 ranks over socket

  rank  host                     switch
     0  a                        left
     1  a                        left
     2  b                        left
     3  c                        right

Bandwidth in MB/s, from the row's rank to the column's
               0         1         2         3
     0         -   9000.00   2000.00    100.00
     1   8000.00         -   2000.00    100.00
     2    500.00   2000.00         -    100.00
     3    100.00    100.00    100.00         -

Latency in microseconds, from the row's rank to the column's
               0         1         2         3
     0         -      1.00      5.00      9.00
     1      1.00         -      5.00      9.00
     2      5.00      5.00         -      9.00
     3      9.00     50.00      9.00         -

Medians:
  within hosts, 2 links: 9000.00 MB/s, 1.00 us
  within switches, 4 links: 2000.00 MB/s, 5.00 us
  across switches, 6 links: 100.00 MB/s, 9.00 us

Slow links, 3 times worse than their median:
  rank 2 (b) to rank 0 (a), within switches: 500.00 MB/s, 5.00 us
  rank 3 (c) to rank 1 (a), across switches: 100.00 MB/s, 50.00 us
END
[[ $(known --slow 6.5) == *$'median:\n  none' ]] || fail "--slow 6.5 still finds slow links"

# shellcheck disable=SC2016 # each rank expands it
expect 0 "$ferry" run -n 2 sh -c 'FERRY_HOST=host$FERRY_RANK exec "$0" links --bytes 8' "$ferry"
says out '^  between hosts, 2 links: ' 1

expect 0 "$ferry" run -n 3 env LD_PRELOAD="$slow_sender" "$ferry" links --bytes 7777
says out '^  rank 2 \(.*\) to rank [01] ' 2

# refuses STATUS WORDS ARGUMENTS...
refuses() {
    expect "$1" "$ferry" links "${@:3}"
    says err "$2"
}
refuses 1 "one rank has no links"
refuses 1 "one rank has no links" --bytes 64K
refuses 2 "takes 1 to" --bytes 0
refuses 2 "above 1" --slow nan
refuses 2 "above 1" --slow 2x
refuses 2 "no arguments" extra
