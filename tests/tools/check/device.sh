#!/usr/bin/env bash
# A device plugin is checked in the memory of the library that is given second.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

small=(-n 2 --sample 16 --set cudasym.max_blocks=2 --set cudasym.scratch=64K)
check 0 "${small[@]}" --memory "$2" cudasym messages.truncation collectives.in_place plugin.a_long*
reports '^Plugin: +cudasym \(device\)' '^cudasym passes: 2 passed, 1 not run' 'need host memory'

check 2 cudasym
reports 'give --memory'
check 1 --memory absent.so cudasym
reports 'memory absent.so: No such file'
check 1 --memory "$(dirname "$ferry")/../lib/libferry.so" cudasym
reports 'undefined symbol: ferry_memory'
lacks out FAIL
