#!/usr/bin/env bash
# conf/ferry.conf lists every setting, and the files in conf/ read without a complaint.
set -euo pipefail
build=$1
conf=$(dirname "$0")/../../../conf
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$build/tests/bin/write_conf" "$conf/ferry.conf" >"$scratch/declared"
if ! diff -u "$conf/ferry.conf" "$scratch/declared"; then
    echo "conf/ferry.conf differs from the settings' declarations: run scripts/update-conf"
    exit 1
fi

# Each is also read with its suggestions switched on.
for file in "$conf"/*.conf; do
    sed 's/^#\([a-z]\)/\1/' "$file" >"$scratch/all.conf"
    for version in "$file" "$scratch/all.conf"; do
        FERRY_CONFIG=$version "$build/bin/ferry" info --settings >"$scratch/info" 2>"$scratch/errors" ||
            echo "ferry info failed" >>"$scratch/errors"
        if grep . "$scratch/errors"; then
            echo "$file does not read cleanly"
            exit 1
        fi
    done
    grep -q 'all.conf:[0-9]' "$scratch/info" || { echo "$file sets nothing" && exit 1; }
done
