#!/bin/sh
# Runs a job that rank 0 must end: with a failure, and without losing what it has printed.
# usage: ends-job.sh JOB...
set -u
output=$("$@")
status=$?
printf '%s\nthe status is %d\n' "$output" "$status"
[ "$status" != 0 ] && printf '%s\n' "$output" | grep -qx 'rank 0 exits'
