#!/usr/bin/env bash
# conf/ferry.conf lists every setting, and the files in conf/ read without a complaint.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
build=$1
conf=$(dirname "$0")/../../../conf

"$build/tests/bin/write_conf" "$conf/ferry.conf" >"$scratch/declared"
diff -u "$conf/ferry.conf" "$scratch/declared" ||
    fail "conf/ferry.conf differs from the settings' declarations: run scripts/update-conf"

# Each is also read with its suggestions switched on.
for file in "$conf"/*.conf; do
    sed 's/^#\([a-z]\)/\1/' "$file" >"$scratch/all.conf"
    for version in "$file" "$scratch/all.conf"; do
        expect 0 env FERRY_CONFIG="$version" "$build/bin/ferry" info --settings
        lacks err .
    done
    says out 'all.conf:[0-9]'
done
