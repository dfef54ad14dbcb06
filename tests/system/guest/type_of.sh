#!/bin/sh
# type_of.sh PROGRAM LIBRARY_FOLDER COMPILE... builds and runs type_of.c, and checks that a type
# which Ferry lacks does not compile.
set -eu
program=$1 libraries=$2
shift 2

"$@" -Wall -Wextra -Wpedantic -Werror -o "$program" -L"$libraries" -Wl,-rpath,"$libraries" -lferry
"$program"
for type in 'long double' void 'int *' ferry_message; do
    if "$@" -fsyntax-only -DUNSUPPORTED="$type" 2>/dev/null; then
        echo "FERRY_TYPE_OF accepts a pointer to $type" >&2
        exit 1
    fi
done
"$@" -fsyntax-only -DUNSUPPORTED=float
