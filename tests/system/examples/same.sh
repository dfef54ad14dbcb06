#!/usr/bin/env bash
# same.sh RANKS LAUNCHER... PROGRAM: the example does its job alone, and prints the same when it is
# launched over FERRY_BACKEND.
set -euo pipefail
export LC_ALL=C
ranks=$1 program=${*: -1}
log=$(mktemp)
trap 'rm -f "$log"' EXIT

fail() {
    printf '%s\n' "$@"
    cat "$log"
    exit 1
}

# error_falls LINES BELOW: each line ends in a smaller error than the one before.
error_falls() {
    awk -v lines="$1" -v below="$2" 'NR > 1 && $NF >= last { rose = 1 } { last = $NF }
                                     END { exit rose || NR != lines || last >= below }'
}

alone=$(env -u FERRY_BACKEND "$program" 2>"$log") || fail "it failed alone"
case ${program##*/} in
boosting) # It finds the step that was planted, and ends near the noise, whose mean error is 1/32.
    [[ $alone == "tree 1: feature 2 up to 100,"* ]] && error_falls 12 0.04 <<<"$alone" ;;
sgd) # It starts at 3.875, the mean of the targets.
    error_falls 3 2.4 <<<"$alone" ;;
serving)
    [[ $(cut -d ' ' -f 6 <<<"$alone" | sort -u | wc -l) == 12 ]] ;;
esac || fail "alone it does not do its job:" "$alone"

together=$("${@:2}" 2>"$log") || fail "it failed"
grep -qx "$FERRY_BACKEND, $ranks ranks" "$log" || fail "not $ranks ranks over $FERRY_BACKEND"
[[ $together == "$alone" ]] || fail "$ranks ranks give" "$together" "but one gives" "$alone"
