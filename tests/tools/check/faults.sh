#!/usr/bin/env bash
# Each fault fails its promise, with a report that points at it.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

while IFS='|' read -r fault case verdict cause; do
    check 1 -n 3 --set "broken.fault=$fault" broken "$case"
    reports "^FAIL $verdict" "^  $case fails on 3 ranks" "rank [0-2] of 3, seed 1, .*$cause"
    lacks out 'Cause:|of 1 passed|^    pass '
done <<'FAULTS'
reorder|messages.order_of_equal_lengths|promise 1, order|place_in_sending_order is 1, not 0
drop_byte|messages.around_each_threshold|the rest|is 4320, not 4321
ignore_tag|messages.tags_select|promise 1, order|got.tag is 1, not 524287
ignore_context|communicators.traffic_stays_on_its_communicator|promise 1|value is 10, not 12
eager_ssend|messages.a_synchronous_send_waits_for_its_receive|the rest|gave FERRY_OK, not FERRY_AGAIN
wrong_sum|reductions.every_type_and_operation|promise 6, arithmetic|of 134 bytes, has
open_barrier|collectives.a_blocking_barrier_holds_everyone|the rest|a_rank_left_the_barrier_early
complete_twice|messages.truncation|promise 3|completed it twice
write_input|messages.every_short_length|the rest|of 77 bytes, has 1 wrong
print|plugin.prints_nothing_to_stdout|promise 10|hello from the plugin
leak|plugin.worlds_come_and_go_without_leaks|promise 10|descriptors open
take_signal|plugin.leaves_signal_handlers_alone|promise 10|User defined signal 2
oversleep|plugin.a_full_connection_wakes_its_sender|the rest|a full connection can take data again
FAULTS

# With a third rank, this plugin may fail earlier in the case, by blaming the survivor that left first.
check 1 -n 2 --set broken.fault=no_detector broken failure.a_killed_process
reports '^FAIL promise 9' '^  failure.a_killed_process fails on 2 ranks' 'rank 1 of 2, seed 1, .*a child that it forked'
lacks out 'Cause:|of 1 passed|^    pass '

# The failed check is shown however much came before it, and the ranks' last calls only where there is room.
cat >"$scratch/chatty" <<CHATTY
seq -f 'ferry[0] warning: call %g of 20: barrier' 20
seq -f 'remark %g' 20
exec '$ferry' run -n 2 "\$@"
CHATTY
check 1 --launcher "sh '$scratch/chatty'" --set broken.fault=ignore_tag broken messages.tags_select
reports 'rank . of 2, seed 1, .*got.tag is' 'remark 1$' '^    \.\.\.$'
lacks out 'warning: call'

TRICKLE_STUTTERS=1 check 1 -n 2 trickle messages.truncation
reports "trickle: rank . cannot read a message from rank .: the plugin's stream has lost, changed or added"

# A whole run blames the one promise, and the line that it gives fails in the same way.
check 1 -n 2 --sample 8 --set broken.fault=overrun broken
reports '^FAIL promise 3, truncation' 'outside the buffer' '^broken fails' '^Sweeps tried one combination in 8'
for promise in 1 2 4 5 6 7 8 9 10; do
    reports "^pass promise $promise, "
done
line=$(sed -n 's/^ *To reproduce: \(.* messages.truncation\)$/\1/p' "$scratch/out")
expect 1 sh -c "$line"
reports 'outside the buffer' '^broken fails: 0 passed, 1 failed$'
