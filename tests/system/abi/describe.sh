#!/usr/bin/env bash
# describe.sh LIBRARY INCLUDE_FOLDER prints the interface of libferry or libferrympi in libabigail's
# format: the type of each function that it exports, and every type and constant of its headers.
#
# The library itself would not do: its debug information has no constants and no descriptor, but all
# the private structs. So a small library is made that has a variable of each type.
set -euo pipefail
library=$1 include=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# functions SYMBOL_PREFIX DECLARED_PREFIX
functions() {
    nm --dynamic --defined-only --with-symbol-versions "$library" | sed -nE \
        "s/.* T $1(\w*)@@FERRY_([0-9]+)\.([0-9]+)\$/__typeof__($2\1) *$2\1_since_\2_\3;/p"
}

# An enum for each name that it reads: abidiff overlooks a change to a value that its enum also has.
constants() {
    sed 's/.*/enum of_& { value_of_& = (intptr_t)(&) } constant_&;/'
}

of_ferry() {
    echo '#include <ferry/plugin.h>'
    echo '#define OPAQUE_3_BYTES (int)FERRY_OPAQUE(3)'
    functions ferry_ ferry_
    sed -nE 's/^(typedef struct \{.*)?\} (ferry_\w+);$/\2 *type_\2;/p' "$include"/ferry/{ferry,plugin}.h
    cc -I "$include" -E -P "$include/ferry/plugin.h" | grep -oE '\bFERRY_\w+' | sort -u | constants
    printf '%s\n' FERRY_PLUGIN_ABI FERRY_DECLINED FERRY_VERSION_MAJOR OPAQUE_3_BYTES | constants
}

of_mpi() {
    echo '#include <ferry/mpi/mpi.h>'
    functions ferry_mpi_ MPI_
    echo 'MPI_Offset *type_MPI_Offset; MPI_Count *type_MPI_Count;'
    sed -nE 's/^#define (MPI_\w+) .*/\1/p' "$include/ferry/mpi/mpi.h" | constants
}

if [[ $library == */libferrympi.so ]]; then of_mpi; else of_ferry; fi >"$scratch/interface.c"
cd "$scratch"
gcc -std=c11 -g -shared -fPIC -I "$include" -fdebug-prefix-map="$scratch"=. interface.c -o interface.so
abidw --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs \
    --type-id-style hash interface.so
