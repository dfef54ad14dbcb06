#!/usr/bin/env bash
# Lists what is left in this host's /dev/shm and System V memory.
set -euo pipefail
find /dev/shm -mindepth 1
# A rank that is killed as UCX makes a segment leaves it: with no key, no user and no pages.
awk -v ucx="${FERRY_BACKEND:-}" '
    NR > 1 && !(ucx ~ /ucx/ && $1 == 0 && $7 == 0 && $15 == 0 && $16 == 0)' /proc/sysvipc/shm
