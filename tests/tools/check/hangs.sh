#!/usr/bin/env bash
# A plugin that crashes or hangs is reported, and the later cases still run.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

check 1 -n 2 --set broken.fault=crash broken messages.count_zero reductions.narrow_floats_round_once
reports '^  messages.count_zero crashes on 2 ranks' 'rank 1.*(SIGSEGV|Segmentation)' '^pass promise 6'

check 1 -n 2 --limit 3 --set broken.fault=hang broken messages.count_zero collectives.in_place --sample 50
reports '^  messages.count_zero hangs for 3 s' 'With a timeout: .*has waited' '^pass promise 4'

check 1 -n 3 --limit 3 --transport socket fickle reductions.every_type_and_operation
reports '^FAIL promise 6' 'Cause: allreduce #[0-9]+ on world went to fickle on rank 0, but to core on rank 1'

check 1 --set broken.fault=crash_at_load broken
reports 'broken crashes while it is loaded.*Segmentation'
check 1 --limit 1 --set broken.fault=hang_at_load broken
reports 'broken hangs while it is loaded'
