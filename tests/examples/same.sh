#!/usr/bin/env bash
# same.sh RANKS LAUNCHER... PROGRAM: the example does its job alone, and prints the same when it is
# launched over FERRY_BACKEND.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"
export LC_ALL=C
ranks=$1 program=${*: -1}

# error_falls LINES BELOW: each line ends in a smaller error than the one before.
error_falls() {
    awk -v lines="$1" -v below="$2" 'NR > 1 && $NF >= last { rose = 1 } { last = $NF }
                                     END { exit rose || NR != lines || last >= below }'
}

expect 0 env -u FERRY_BACKEND "$program"
alone=$(<"$scratch/out")
case ${program##*/} in
boosting) # It finds the step that was planted, and ends near the noise, whose mean error is 1/32.
    [[ $alone == "tree 1: feature 2 up to 100,"* ]] && error_falls 12 0.04 <<<"$alone" ;;
sgd) # It starts at 3.875, the mean of the targets.
    error_falls 3 2.4 <<<"$alone" ;;
serving)
    [[ $(cut -d ' ' -f 6 <<<"$alone" | sort -u | wc -l) == 12 ]] ;;
esac || fail "alone it does not do its job"

expect 0 "${@:2}"
says err "^$FERRY_BACKEND, $ranks ranks\$"
[[ $(<"$scratch/out") == "$alone" ]] || fail "$ranks ranks differ from one, which gives: $alone"
