#!/usr/bin/env bash
# selftest.sh PYTHON BUILD_FOLDER PREFIX shows that run_page.py refuses each kind of wrong block.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
runner=("$1" "$(dirname "$0")/run_page.py" "$scratch/page.md" "$2" "$3")

# refuses REASON LINE... where a line that begins with ~ is a fence.
refuses() {
    printf '%s\n' "${@:2}" | sed 's/^~/```/' >"$scratch/page.md"
    expect 1 "${runner[@]}"
    says err "$1"
}

refuses 'nothing runs' '~c' 'int x;' '~'
refuses 'nothing runs' 'Text' '' '    ferry info'
refuses 'nothing runs' '~text' 'output of nothing' '~'
refuses 'status 0' '~sh' 'false | true' 'true' '~'
refuses 'status 3' '~sh status=3' 'true' '~'
refuses 'do not print: sum 1$' '~sh' 'echo sum 10' '~' '~text' 'sum 1' '~'
refuses 'do not print' '~sh' 'echo 2 ms' '~' '~text varies' '1 s' '~'
refuses 'no later sh block uses a.c' '~c file=a.c' '~' '~sh' 'true' '~'
refuses 'does not have this text' '~c from=include/ferry/ferry.h' 'ferry_sail' '~'
refuses 'does not run scripts/sail' '~sh by=.ci/run' 'scripts/sail' '~'
refuses 'none of' '~sh on=moon' 'true' '~'
refuses 'status 0' '~c in=main' 'ferry_send(world, NULL, 0, FERRY_BYTE, size, 0);' '~'
