#!/usr/bin/env bash
# commands.sh FERRY SOCKET_PLUGIN WRONG_PLUGIN WRONG_COUNTS
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
ferry=$1 socket=$2 wrong=$3 wrong_counts=$4

bench() { expect 0 "$ferry" bench --time 0 "$@"; }
# exits_with STATUS ERROR COMMAND...
exits_with() {
    expect "$1" "${@:3}"
    says err "$2"
}

calls=pingpong,put,get
for name in barrier bcast allreduce reduce reduce_scatter{,v} scan exscan allgather{,v} gather{,v} \
    scatter{,v} alltoall{,v}; do
    calls+=,$name,i$name
done
bench -n 3 -c "$calls" -s 6001 -f csv
says out '' 36
says out '^"inmem",ialltoallv,float32,3,6004,[0-9.]+,[0-9.]+$'
bench -n 3 -c "$(echo ssend micro plan_all{reduce,gather,gatherv} {bcast,gather,allgather}_alloc | tr ' ' ,)" \
    -s 4001 -f csv
says out '' 9
says out '^"inmem",plan_allgatherv,float32,3,4004,'
# The sizes that are too long for a micro message are left to the other calls.
bench -c micro,bcast -s 8,5K,4K -f csv
says out '' 6
says out '^"inmem",micro,float32,2,4096,'
says out '^"inmem",bcast,float32,2,5120,'
exits_with 2 'micro needs a size of 4096 bytes or less' "$ferry" bench -c micro -s 5K
bench --threads -m window -n 1,2 -s 40K -t int8,uint64,float16,bfloat16,float64,float8_e4m3,float8_e5m2
says out '' 16
says out '^allreduce +float8_e5m2 +2 +40960 '

bench -c barrier,put -t int8,int16 -s 1,2 -b socket -f csv
says out '' 6
says out '^"socket",put,int16,2,2,'

# One rank needs no transport, which must not rename the others' figures.
bench -n 2,1 -s 8 -f csv
says out '^"inmem",allreduce,float32,2,'
says out '^"self",allreduce,float32,1,'
bench -n 1,2,1 -s 8
says out '^ +inmem$'

bench -b inmem -b socket -s 8
says out '^ +inmem +socket$'
says out '^allreduce +float32 +2 +8( +[0-9.]+){4}$'
expect 0 "$ferry" run -n 3 "$ferry" bench --time 0 -s 8 -f csv
says out '' 2
says out ',allreduce,float32,3,8,'

# Long calls are not timed while a backend is still trying its ways.
expect 0 env FERRY_TRACE="$scratch/trace" "$ferry" bench --time 1 -s 1M -c scan
(($(cat "$scratch"/trace/* | grep -c '"call":"scan"') >= 2 * 11))

mkdir "$scratch/a\"b"
cp "$socket" "$scratch/a\"b/"
bench -b "$scratch/a\"b/libferry-socket.so" -s 8 -f json
says out '^\[\{"backend": ".*/a\\u0022b/libferry-socket.so", "call": "allreduce", .*"bytes": 8, .*\}\]$'
bench -b "$scratch/a\"b/libferry-socket.so" -s 8 -f csv
says out '^".*/a""b/libferry-socket.so",allreduce,'

exits_with 1 'a result is wrong' "$ferry" bench -b "$wrong,inmem" -s 1K
exits_with 1 'a result is wrong' "$ferry" bench -b "$wrong,inmem" -s 1K --threads
for call in bcast_alloc gather_alloc allgather_alloc; do
    exits_with 1 "a result's length is wrong" env LD_PRELOAD="$wrong_counts" \
        ASAN_OPTIONS=verify_asan_link_order=0 "$ferry" bench --time 0 -s 8 -c $call
done
exits_with 1 'nonesuch' "$ferry" bench --time 0 -s 8 -b inmem -b nonesuch
says out '^allreduce +float32 +2 +8( +[0-9.]+){2}$'
exits_with 2 "'allreduc' is not a call" "$ferry" bench -c bcast,allreduc
exits_with 2 "'1X' is not a size" "$ferry" bench -s 1X
exits_with 2 "'0' is not a number of ranks" "$ferry" bench -n 0

# What tune writes is a config file that sets what matters to the backend, and only that.
expect 0 "$ferry" tune --time 0 -o "$scratch/inmem.conf"
FERRY_CONFIG=$scratch/inmem.conf expect 0 "$ferry" info
(($(grep -c "($scratch/inmem.conf:" "$scratch/out") == 4))
says out 'inmem.thread_staged_limit .*inmem.conf:'
(($(sed -n 's/^inmem.cached_limit = //p' "$scratch/inmem.conf") >= 1 << 20))
exits_with 1 'exists already' "$ferry" tune -o "$scratch/inmem.conf"
expect 0 "$ferry" tune --time 0 -n 4 -b socket algorithm.alltoall_short inmem.eager_limit
says out '^algorithm.alltoall_short = [0-9]+$'
says out '^# inmem.eager_limit has no say'
says out '' 6
# What a plugin prints stays out of the file.
expect 0 "$ferry" tune --time 0 -b "$wrong,inmem" -o "$scratch/chatter.conf" algorithm.scan_short
says err '^wrong-sum opens'
[[ $(grep -vc '^#\|^$' "$scratch/chatter.conf" || true) == 0 ]]
exits_with 2 "'timeout' is not a setting that it can tune" "$ferry" tune timeout
