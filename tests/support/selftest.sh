#!/bin/bash
# selftest.sh PROGRAM: the harness passes what is right, and fails what is wrong.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/harness.sh"
program=$1

fails() {
    expect 1 "$program" "$1"
    says err "FAILED: $2"
}

expect 0 "$program" stop_and_kill capture_hosts die_before_the_start
for test in fail_a_check fail_in_a_thread; do
    fails $test 'rank 1: rank is 1, not 0'
    says err 'before the check'
done
fails give_other_words "rank 0: 'unheard of' is not in"
fails survive 'rank 0 ended with status 0'
fails hang 'the time is up'
fails print 'the ranks wrote to the standard output'
fails absent 'no test is called absent'

for wrong in 'says err unheard' 'lacks err FAILED' 'expect 0 false' 'expect failure true'; do
    if ($wrong) &>/dev/null; then fail "'$wrong' passed"; fi
done
