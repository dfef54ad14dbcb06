#!/bin/sh
# Builds the reduce kernels and their test for AArch64, and runs it in an emulator.
# Usage: neon.sh SOURCE_FOLDER PROGRAM_TO_WRITE
set -eu

for tool in aarch64-linux-gnu-gcc qemu-aarch64; do
    if ! command -v "$tool" >/dev/null; then
        echo "$tool was not found: install gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user"
        [ "${CI:-}" = true ] && exit 1
        exit 77
    fi
done

cd "$1"
aarch64-linux-gnu-gcc -std=c11 -D_GNU_SOURCE -O2 -ffp-contract=off -Wall -Wextra -Werror -static \
    -Iinclude -Icore -Itests/core/cross -o "$2" \
    tests/core/unit/test_reduce_kernels.c core/base/error.c core/reduce/*.c \
    core/reduce/kernels/baseline.c -lm
qemu-aarch64 "$2"
