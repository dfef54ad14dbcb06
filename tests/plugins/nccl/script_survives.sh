#!/usr/bin/env bash
# script_survives.sh BUILD: scripts/test-gpu goes on past a call that crashes and a program that is
# missing, runs the nccl plugin on one GPU with an NCCL that cannot share it, and works out the
# race's ratios and targets rightly.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../../..")
build=$1
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

expect() {
    grep -qE "$1" "$copy/table" || { cat "$copy/table" && echo "no line matches '$1'" && exit 1; }
}

mkdir -p "$copy/benchmarks" "$copy/tests/bin"
ln -s "$build"/{CMakeCache.txt,bin,plugins} "$copy"
ln -s "$build/tests/standin" "$copy/tests"
ln -s "$build/tests/bin/gpu-conformance" "$copy/tests/bin"
ln -s "$build/benchmarks/gpu-bench" "$copy/benchmarks"
cat >"$copy/benchmarks/gpu-race" <<END
#!/bin/bash
case "\$*" in
--nccl) echo "\$RELEASE" ;;
--calls) printf '%s\n' allreduce gather sendrecv ;;
*'ferry window'*' gather sendrecv') "$build/benchmarks/gpu-race" "\${@:1:\$#-2}"; kill -SEGV \$\$ ;;
*) exec "$build/benchmarks/gpu-race" "\$@" ;;
esac
END
chmod +x "$copy/benchmarks/gpu-race"

# run RELEASE PART
run() {
    local status=0
    RELEASE=$1 STANDIN_GPUS=1 "$root/scripts/test-gpu" --simulated --built "$copy" "$2" >"$copy/table" 2>&1 ||
        status=$?
    echo "status $status" >>"$copy/table"
}

run 22809 nccl
expect '^nccl: two hosts +passed'
expect '^nccl: a killed rank ends a replay +FAILED'
expect '^    .*nccl-faults.*No such file'
expect '^nccl: groups and graphs on 1 thread.* passed'
expect '^4 failed'

run 23000 race
expect '^timing Ferry, 4 ranks on 1 GPU.*window +FAILED.*\(in gather\)'
expect '^1 failed'
expect '^status 1'
[[ $(cut -d ' ' -f 1 "$copy/gpu-logs/race-4-1-ferry-window" | xargs) == "allreduce sendrecv" ]]
[[ $(wc -l <"$copy/gpu-logs/race-4-1-plugin") == 3 ]]

printf '%s\n' 'allreduce 8.0 1.0 20.0 1.0' 'gather 9.0 1.0 18.0 1.0' >"$copy/rival"
printf '%s\n' 'allreduce 2.0 5.0 10.0 5.0' 'gather 1.0 5.0 20.0 5.0' 'bcast 3.0 5.0 4.0 5.0' >"$copy/ours"
awk -v title=race -v form=replayed -v judged=yes -v lengths=1024,2048 \
    -f "$root/benchmarks/cudasym/race.awk" "$copy"/{rival,ours} >"$copy/table"
expect 'allreduce.8.0/2.0=4.00 +20.0/10.0=2.00'
expect 'bcast.-/3.0 +-/4.0'
expect 'reduce_scatter.met, geometric mean 2.83 of 2, least 2.00'
expect 'other calls.MISSED, geometric mean 2.85 of 2, least 0.90'
