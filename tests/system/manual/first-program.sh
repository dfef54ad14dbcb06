#!/usr/bin/env bash
# first-program.sh README BUILD_FOLDER runs the README's commands on its program, from the install on.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
readme=$1
HOME=$scratch
cd "$HOME"
ln -s "$2" build

# block LANGUAGE N prints the Nth block of that language.
block() {
    awk -v start="\`\`\`$1" -v n="$2" '/^```$/ { on = 0 } on; $0 == start && ++seen == n { on = 1 }' "$readme"
}

block c 1 >sum.c
block sh 2 | sed 's/^cmake -S .* && cmake --install/cmake --install/' >commands
bash -e commands | grep '^rank' | sort >printed
printf 'rank %d over inmem: 10\n' 0 1 2 3 | diff - printed
