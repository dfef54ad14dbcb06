#!/usr/bin/env bash
# What `ferry run --keep-going` and `--respawn` do with ranks that fail.
# shellcheck disable=SC2016 source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"
survivor=$3

# Rank 1 runs the first command, and the others run the second once the launcher has seen that.
after_rank_1() {
    expect "$1" "$ferry" run -n 3 --keep-going --grace 0 sh -c "[ \$FERRY_RANK = 1 ] && $2
        until grep -q 'the others go on' '$scratch/err'; do sleep 0.02; done; sleep 0.1; echo on; $3"
    says out '^on$' 2
}

after_rank_1 0 'kill -9 $$' true
says err 'rank 1 .* was killed by signal 9 .*; the others go on$' 1
after_rank_1 7 'kill -9 $$' 'exit 7'
# No world was made without it, so it counts as a survivor.
after_rank_1 5 'exit 5' true
expect 0 "$ferry" run -n 2 --keep-going sh -c '[ $FERRY_RANK = 1 ] && exit
    until [ -n "$(cat "$FERRY_RUN")" ]; do sleep 0.02; done; kill -9 $$'
says err 'rank 0 .* was killed by signal 9 .*, and was the last to end$' 1
expect 137 "$ferry" run -n 2 --keep-going sh -c 'kill -9 $$'
expect 143 "$ferry" run -n 2 --keep-going sh -c 'kill $PPID; exec sleep 50'
# A job that is cancelled has not succeeded, although one of its ranks has.
expect 143 "$ferry" run -n 2 --keep-going sh -c '[ $FERRY_RANK = 1 ] && exit
    until [ -n "$(cat "$FERRY_RUN")" ]; do sleep 0.02; done; kill $PPID; exec sleep 50'

expect 0 "$ferry" run -n 3 --keep-going "$survivor" exits
says out '^generation 1: 1 2$' 2
# A rank that was given up does not keep the job from ending.
expect 0 "$ferry" run -n 3 --keep-going --grace 0.1 "$survivor" stops
says out '^generation 1: 1 2$' 2
says err 'ending 1 rank that is still running' 1

expect 0 "$ferry" run -n 3 --respawn 2 "$survivor" exits exits
says out '^generation 1: 1 2 -1$' 3
says out '^generation 2: 1 2 -1$' 3
says err 'starting replacement [12] of 2' 2
# Nor does a replacement that nobody asks for.
expect 0 "$ferry" run -n 2 --respawn 5 sh -c '[ -n "$FERRY_RUN_REPLACES" ] && echo here && exec "$0"
    [ $FERRY_RANK = 0 ] && kill -9 $$
    until grep -q here "$1"; do sleep 0.02; done' "$survivor" "$scratch/out"
says err 'starting replacement' 1
# A rank is replaced that fails in a new world, before the others have told the launcher of that.
expect 5 "$ferry" run -n 2 --respawn 1 sh -c '[ -n "$FERRY_RUN_REPLACES" ] && exec echo here
    [ $FERRY_RANK = 0 ] && printf "\1\0\0\0" 1<>"$FERRY_RUN_GENERATIONS" && exit 5
    until grep -q here "$0"; do sleep 0.02; done' "$scratch/out"
says err 'starting replacement' 1

expect 2 "$ferry" run -n 2 --respawn 1001 true
says err 'from 0 to 1000' 1
expect 2 "$ferry" run -n 2 --keep-going --backend mpi true
says err 'over mpi no job goes on' 1
