#!/usr/bin/env bash
# memcheck.sh BIN PROGRAM: Valgrind has nothing to report of a correct program.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"
need valgrind

expect 0 "$1/ferry-mpiexec" -n 2 --backend inmem valgrind --quiet --error-exitcode=3 "$2"
