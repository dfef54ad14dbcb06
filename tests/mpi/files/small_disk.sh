#!/usr/bin/env bash
# small_disk.sh COMMAND...: runs it with one more argument, a folder that has room for 1 MiB.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
isolate "$@"
mkdir "$scratch/disk"
mount -t tmpfs -o size=1m none "$scratch/disk"
finish() { umount "$scratch/disk"; }
expect 0 "$@" "$scratch/disk"
