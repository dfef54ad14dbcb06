#!/usr/bin/env bash
# run.sh FUZZER SEEDS [FLAGS...] fuzzes briefly from a fixed seed, and adds nothing to SEEDS. For a
# long run, pass -runs=-1 -max_total_time=SECONDS.
set -euo pipefail
corpus=$(mktemp -d)
trap 'rm -rf "$corpus"' EXIT
[[ ! -d $2 ]] || cp "$2"/* "$corpus"
"$1" -seed=1 -runs=20000 -max_total_time=3 -max_len=1024 -timeout=30 -verbosity=0 \
    -print_final_stats=1 "${@:3}" "$corpus"
