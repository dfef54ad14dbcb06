#!/bin/sh
# `ferry run`, under the name and with the -n that scripts written for MPI expect.
set -eu

for word; do
    if [ "$word" = : ]; then
        echo "ferry-mpiexec: ':' would start a second program, but a job has only one; to pass" \
            "':' as an argument, use ferry run" >&2
        exit 2
    fi
done
exec "$(dirname "$(readlink -f "$0")")/ferry" run "$@"
