#!/usr/bin/env bash
# Builds the reduce kernels and their test for AArch64, and runs it in an emulator.
# Usage: neon.sh SOURCE_FOLDER PROGRAM_TO_WRITE
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../../support/harness.sh"
need aarch64-linux-gnu-gcc qemu-aarch64

cd "$1"
aarch64-linux-gnu-gcc -std=c11 -D_GNU_SOURCE -O2 -ffp-contract=off -Wall -Wextra -Werror -static \
    -Iinclude -Icore -Iconformance -Itests/core/reduce/emulated -o "$2" \
    tests/core/reduce/test_kernels.c core/base/error.c core/reduce/*.c \
    core/reduce/kernels/baseline.c -lm
qemu-aarch64 "$2"
