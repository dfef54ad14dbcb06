#!/usr/bin/env bash
# The ways to name a plugin and to start its ranks, and what the command refuses.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

check 0 inmem 'plugin.*' messages.truncation -n 2
reports '^Plugin: +inmem \(transport\)' '^pass promise 3' '^pass promise 8' '^pass promise 10.* 5 passed'

odd="$scratch/it's \$HOME; here"
mkdir "$odd"
cp "$(dirname "$ferry")/../lib/ferry/libferry-socket.so" "$odd"
cd "$odd"
check 0 -v ./libferry-socket.so plugin.serves_some_call
reports '^Native slots: +open close isend irecv probe cancel progress$' '^Empty slots: .* wait ' \
    ' compare_swap$' 'run -n 2 ' 'run -n 3 ' 'run -n 5 '

check 0 -v --launcher "UNUSED=1 '$ferry' run -n 4" socket plugin.serves_some_call messages.truncation
reports '^socket passes: 2 passed$'
check 0 --launcher "-C / '$ferry' run -n 2" --transport ./libferry-socket.so offload plugin.serves_some_call
check 0 -n 4 --hosts 2 socket plugin.serves_some_call
check 0 -n 4 --hosts 2 --transport socket offload plugin.serves_some_call

# Between hosts, the offload example combines the two leaders, and never all four ranks.
expect 0 "$ferry" run -n 4 "$(dirname "$ferry")/../libexec/ferry/conformance" --hosts 0,1 \
    --backend inmem,offload,socket --set log=debug reductions.every_type_and_operation
says err 'offload: combined 2 ranks'
lacks err 'combined 4 ranks'

# inmem takes these ranks, so that the cases would pass without the plugin.
check 1 -n 2 --hosts 2 inmem plugin.serves_some_call
reports 'no transport accepts'
check 1 -n 33 offload plugin.serves_some_call
reports '^FAIL promise 8' 'offload serves no call'

for launcher in true env absent-launcher; do
    check 1 --launcher "$launcher" socket messages.truncation
    reports 'the launcher must start 2 ranks or more'
done
check 1 absent
reports 'libferry-absent.so was not found'
echo prose >libferry-prose.so
check 1 ./libferry-prose.so
reports 'libferry-prose.so: it is not a shared library'
check 1 socket 'misspelt.*'
reports "no case matches 'misspelt"
check 1 socket messages.truncation 'misspelt.*'
reports "no case matches 'misspelt"
check 1 socket --skip '*'
reports 'no selected case'
check 1 socket --set timeout=soon messages.truncation
reports 'timeout cannot be "soon"'
while IFS='|' read -r option cause; do
    check 1 "$option" socket messages.truncation
    reports "nothing was checked: .*$cause"
    lacks out 'FAIL|socket fails'
done <<'MISTAKES'
--set=timeot=5s|the nearest is timeout
--set=socket.interfase=lo|the nearest is socket.interface
--set=socket.interface=absent9|no interface 'absent9' is up and has an address
--set=inmem.eager_limit=much|eager_limit cannot be "much"
--transport=absent|libferry-absent.so was not found
MISTAKES
for wrong in '--set backend=inmem socket' '--memory x socket' '' '-n 1 socket' '-n 2,,3 socket' '-n 2 --launcher x socket' '--set x socket' 'a,b' \
    '--limit 0 socket' '--bogus socket'; do
    # shellcheck disable=SC2086 # several words
    check 2 $wrong
done
