#!/usr/bin/env bash
# describe.sh LIBRARY INCLUDE_FOLDER prints the interface of libferry or libmpi in libabigail's
# format: the type of each function that programs can call, and every type and constant of its headers.
#
# The library itself would not do: its debug information has no constants and no descriptor, but all
# the private structs. So a small library is made that has a variable of each type.
set -euo pipefail
library=$1 include=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

versioned_functions() {
    nm --dynamic --defined-only --with-symbol-versions "$library" | sed -nE \
        's/.* T (ferry_\w*)@@FERRY_([0-9]+)\.([0-9]+)$/__typeof__(\1) *\1_since_\2_\3;/p'
}

# An enum for each name that it reads: abidiff overlooks a change to a value that its enum also has.
constants() {
    sed 's/.*/enum of_& { value_of_& = (intptr_t)(&) } constant_&;/'
}

of_ferry() {
    echo '#include <ferry/plugin.h>'
    echo '#define OPAQUE_3_BYTES (int)FERRY_OPAQUE(3)'
    versioned_functions
    sed -nE 's/^(typedef struct \{.*)?\} (ferry_\w+);$/\2 *type_\2;/p' "$include"/ferry/{ferry,binding,plugin}.h
    cc -I "$include" -E -P "$include/ferry/plugin.h" | grep -oE '\bFERRY_\w+' | sort -u | constants
    printf '%s\n' FERRY_PLUGIN_ABI FERRY_DECLINED FERRY_VERSION_MAJOR OPAQUE_3_BYTES | constants
}

of_mpi() {
    echo '#include <ferry/mpi/mpi.h>'
    cc -E -P -include "$include/ferry/mpi/mpi.h" - </dev/null | grep -oE '\bPMPI_\w+' | sort |
        sed -E 's/P(.*)/__typeof__(\1) *function_\1;/'
    echo 'MPI_Offset *type_MPI_Offset; MPI_Count *type_MPI_Count;'
    sed -nE '/_FN /!s/^#define (MPI_\w+) .*/\1/p' "$include"/ferry/mpi/*.h | constants
}

if [[ $library == */libmpi.so ]]; then of_mpi; else of_ferry; fi >"$scratch/interface.c"
cd "$scratch"
gcc -std=c11 -g -shared -fPIC -I "$include" -fdebug-prefix-map="$scratch"=. interface.c -o interface.so
abidw --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs \
    --type-id-style hash interface.so
