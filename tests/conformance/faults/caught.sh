#!/bin/sh
# caught.sh DRIVER runs the suite over each fault of the broken plugin. The case must fail, on its
# own and without a hang, with a report that points at the fault.
set -eu
driver=$1
# The one length at which a byte is dropped, which the suite can learn from this setting alone.
export FERRY_ALGORITHM_SEGMENT=4321

while read -r fault case report; do
    if output=$("$driver" --threads 3 --limit 30 --set "broken.fault=$fault" "$case" 2>&1); then
        echo "$case passes in spite of $fault" >&2
        exit 1
    fi
    if ! echo "$output" | grep -q "^$case: rank [0-2] of 3, seed 1, .*$report"; then
        printf '%s\n' "the report of $fault lacks '$report':" "$output" >&2
        exit 1
    fi
done <<'FAULTS'
reorder messages.order_when_sent_first gave FERRY_ERR_TRUNCATED
drop_byte messages.around_each_threshold is 4320, not 4321
ignore_tag messages.tags_select got.tag is 1, not 524287
ignore_context communicators.traffic_stays_on_its_communicator value is 10, not 12
overrun messages.truncation outside the buffer
eager_ssend messages.a_synchronous_send_waits_for_its_receive gave FERRY_OK, not FERRY_AGAIN
wrong_sum reductions.every_type_and_operation of 134 bytes, has
write_input messages.every_short_length of 77 bytes, has 1 wrong
FAULTS
