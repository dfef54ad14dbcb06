#!/usr/bin/env bash
# What `ferry run` does with ranks, their output, failures and signals.
# shellcheck disable=SC2016 source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"

check_launcher "$ferry" run -n 3
says err warning 0
expect 0 "$ferry" run -n 1 "$rank" world
worlds 1
expect 0 "$ferry" run -np 2 sh -c '"$0" world && "$0" world' "$rank"
worlds 2 2
expect 0 "$ferry" run -n 2 "$ferry" run -n 3 "$rank" world
worlds 3 2
expect 0 sh -c 'exec "$0" run -n 2 "$1" world <&- >&- 2>&-' "$ferry" "$rank"
expect 0 sh -c 'ulimit -n 1024; exec "$0" run -n 256 "$1" announced' "$ferry" "$rank"
says out '^announced [0-9]+ of 256' 256
expect 1 sh -c 'ulimit -n 100; exec "$0" run -n 256 true' "$ferry"
says err 'raise ulimit -n' 1

expect 127 "$ferry" run -n 4 "$scratch/absent"
says err 'cannot run .*No such file' 1
expect 126 "$ferry" run -n 4 "$scratch"

# Ranks that have closed their descriptors, and a System V segment that is the program's own.
expect 0 "$ferry" run -n 2 "$rank" world reuse world
worlds 2 2
if unshare --ipc true 2>/dev/null; then
    expect 0 unshare --ipc sh -c '"$0" run -n 1 "$1" segment && tail -n +2 /proc/sysvipc/shm' "$ferry" "$rank"
    says out . 1
fi
# A child that outlives a rank's program does not keep the rank from the next one.
expect 0 "$ferry" run -n 2 sh -c '"$0" world linger && "$0" world' "$rank"
worlds 2 2

# ---- Input and output
expect 0 "$ferry" run -n 3 sh -c 'echo "$FERRY_RANK:$(cat)"; echo aside >&2' <<<hello
says out '^(0:hello|1:|2:)$' 3
says err '^aside$' 3
expect 0 "$ferry" run -n 4 sh -c 'for i in 1 2 3; do printf $FERRY_RANK; sleep 0.03; done; echo
                                  head -c 300000 /dev/zero | tr "\0" $FERRY_RANK; printf "\nend"'
says out '^(000|111|222|333)$' 4
says out '^(0+|1+|2+|3+)$' 8
says out '^end$' 4
[ "$(wc -c <"$scratch/out")" = $((4 * (4 + 300001 + 4) - 1)) ] || fail "bytes were lost or added"
expect 0 "$ferry" run -n 4 seq 50000
[ "$(sort -n "$scratch/out" | uniq -c | grep -c '^ *4 ')" = 50000 ] || fail "lines were mixed up"
# A progress line reaches a log while its rank runs, and is whole again after another rank's line.
for progress in '\rstep 1' 'step 1\r' 'step 1...'; do
    expect 0 "$ferry" run -n 2 sh -c 'await() { until grep -q "$1" "$0"; do sleep 0.02; done; }
        if [ $FERRY_RANK = 0 ]; then printf "$1"; await other; echo done; else await step; echo other; fi
        ' "$scratch/out" "$progress"
    [ "$(<"$scratch/out")" = "$(printf '%b\nother\n%bdone' "$progress" "$progress")" ] ||
        fail "the lines are wrong"
done
# A line that was shown before its newline came is not written twice.
expect 0 "$ferry" run -n 2 sh -c 'await() { until grep -q "$1" "$0"; do sleep 0.02; done; }
    if [ $FERRY_RANK = 0 ]; then printf "\rall"; await other; echo; else await all; echo other; fi
    ' "$scratch/out"
says out '' 2
expect 0 sh -c '"$0" run -n 2 yes | head -n 1' "$ferry"
expect 1 sh -c '"$0" run -n 2 echo lost >/dev/full' "$ferry"
says err 'No space left' 1
if command -v script >/dev/null; then
    expect 0 script -qec "'$ferry' run -n 2 sh -c 'test -t 1 && echo terminal'" /dev/null </dev/null
    says out '^terminal' 2
    # Control-C reaches each rank once.
    cat >"$scratch/interrupted" <<'END'
trap 'echo interrupt; left=10' INT
left=3000
touch "$0.$FERRY_RANK"
while [ $((left -= 1)) -gt 0 ]; do sleep 0.02; done
END
    press() { eventually test -e "$scratch/interrupted.0" -a -e "$scratch/interrupted.1"; printf '\3'; }
    expect 0 env --default-signal=INT script -qec \
        "exec '$ferry' run -n 2 --grace 30 sh '$scratch/interrupted'" /dev/null < <(press)
    says out interrupt 2
fi

# ---- Failures
expect 7 "$ferry" run -n 3 --grace 30 sh -c 'test $FERRY_RANK = 1 && echo $$ >"$0" && exit 7
    until test -s "$0" && ! kill -0 $(cat "$0") 2>&-; do sleep 0.02; done; echo report; exit 9' \
    "$scratch/first"
says out '^report$' 2
says err '^ferry run: rank 1 \(pid [0-9]+\) exited with status 7, and was the first to fail$' 1
# A rank that aborts has failed before those that hear of it, however late it exits.
expect 7 "$ferry" run -n 3 --grace 30 "$rank" abort=1 sleep=200 exit=7
says err '^ferry run: rank 1 .* status 7, and was the first to fail$' 1
expect 3 "$ferry" run -n 3 --grace 30 "$rank" abort=1
: >"$scratch/other"
expect 0 env FERRY_RANK=0 FERRY_SIZE=1 FERRY_RUN_ABORTS="$scratch/other" "$rank" abort=0
[ ! -s "$scratch/other" ] || fail "an abort has written to a file that is not the launcher's"
# The first failure is named in the last line, even if a slow reader has left unfinished lines behind.
expect 0 sh -c '"$0" run -n 2 sh -c "seq 15000; printf unfinished; exit 3" 2>&1 |
                { sleep 0.3; tail -n 1; }' "$ferry"
says out 'the first to fail$' 1
expect 137 env --ignore-signal=TERM "$ferry" run -n 3 --grace 0.1 "$rank" 2:kill sleep=100000
says err 'ending 2 ranks that are still running after 0.1 s' 1
says err 'rank 2 .* was killed by signal 9' 1
for victim in 0 2; do
    expect 137 "$ferry" run -n 4 --grace 30 "$rank" $victim:kill world
    says err "^FERRY_ERR_PEER_LOST: .*rank $victim " 3
done
# Rank 1's connection breaks a while before its wrapper ends, and rank 2 never connects.
expect 9 "$ferry" run -n 3 --grace 0.1 sh -c 'case $FERRY_RANK in
    0) exec "$0" world ;; 1) timeout -s KILL 0.3 "$0" world; sleep 0.02; exit 9 ;; 2) exec sleep 100 ;;
    esac' "$rank"
expect 3 "$ferry" run -n 3 --grace 30 "$rank" world 1:exit=0 world
says err '^FERRY_ERR_PEER_LOST: .*rank 1 .* exited with status 0' 2

# ---- Signals, and nothing left behind
has_lines() { [ "$(wc -l <"$2")" -ge "$1" ]; }
is_gone() { [ ! -e "/proc/$1" ] || grep -qs '^State:.Z' "/proc/$1/status"; }
all_gone() {
    local pid
    while read -r pid; do is_gone "$pid" || return 1; done <"$scratch/pids"
}
# start LINES SCRIPT runs two ranks in the background, until they have put as many in the file $0.
start() {
    echo "$2"
    : >"$scratch/pids"
    "$ferry" run -n 2 --grace "${grace:-30}" sh -c "$2" "$scratch/pids" >"${to:-$scratch/out}" \
        2>"$scratch/err" &
    job=$!
    eventually has_lines "$1" "$scratch/pids"
}
ends_with() {
    local status=0
    wait $job || status=$?
    [ $status = "$1" ] || fail "its status is $status, not $1"
}

start 2 'trap "echo usr1" USR1; trap "echo term; exit" TERM; echo $$ >>"$0"
         while sleep 0.02; do :; done'
kill -USR1 $job
eventually has_lines 2 "$scratch/out"
kill -TERM $job
ends_with 0
says out '^(usr1|term)$' 4
grace=0.1 start 2 'trap "" HUP; echo $$ >>"$0"; exec sleep 100'
kill -HUP $job
ends_with 129
all_gone || fail "a rank is left"

family='setsid sleep 100 & echo $! >>"$0"; echo $$ >>"$0"'
start 4 "$family"
ends_with 0
all_gone || fail "a rank's child is left"
start 4 "$family; wait"
kill -KILL $job
ends_with 137
eventually all_gone
start 6 "$family"'; echo $PPID >>"$0"; wait'
kill -KILL "$(sort "$scratch/pids" | uniq -d)"
ends_with 137
all_gone || fail "a process has outlived the supervisor"

# A reader that is stuck delays neither signals nor the end.
mkfifo "$scratch/stuck"
exec 9<>"$scratch/stuck"
to=$scratch/stuck start 2 'yes | head -c 50000; echo $$ >>"$0"; exec sleep 100'
kill -TERM $job
ends_with 143
exec 9>&-

# ---- Binding
allowed() { expect 0 "$ferry" run "$@" grep Cpus_allowed: /proc/self/status; }
mine=$(grep Cpus_allowed: /proc/self/status)
allowed -n 2 --bind none
says out "^$mine\$" 2
allowed -n $(($(nproc) + 1))
says out "^$mine\$" $(($(nproc) + 1))
cores=$(sort -u /sys/devices/system/cpu/cpu*/topology/thread_siblings | wc -l)
if [ "$cores" -ge 2 ] && [ "$(nproc)" = "$(nproc --all)" ] && grep -q libhwloc "$ferry"; then
    allowed -n 2
    says out "^$mine\$" 0
    [ "$(sort -u "$scratch/out" | wc -l)" = 2 ] || fail "two ranks share their cores"
fi
# Simulated topologies: processors 0 and 1 as two cores, and as the two threads of one.
if taskset -c 0,1 nproc 2>/dev/null | grep -qx 2 && grep -q libhwloc "$ferry"; then
    on() { expect 0 env HWLOC_SYNTHETIC="$1" taskset -c 0,1 "$ferry" run -n 2 \
        sh -c 'echo $FERRY_RANK $(grep Cpus_allowed_list /proc/self/status)'; }
    on 'package:2 core:1 pu:1'
    says out '^(0 .* 0|1 .* 1)$' 2
    on 'package:1 core:1 pu:2'
    says out ' 0-1$' 2
fi
