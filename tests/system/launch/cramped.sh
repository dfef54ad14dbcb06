#!/usr/bin/env bash
# A plugin whose libraries do not fit under `ulimit -v` lacks room, and is not broken.
# shellcheck source=tests/system/launch/common.sh
. "$(dirname "$0")/common.sh"

for ((kib = 2048; kib < 1 << 18; kib += 512)); do
    if (ulimit -v $kib && FERRY_BACKEND=pmix exec "$rank" world) >"$scratch/out" 2>>"$scratch/err"; then
        break
    fi
done
worlds 1
says err 'RESOURCE: .*it cannot be loaded: .*ulimit -v'
says err FERRY_ERR_PLUGIN 0
