#!/usr/bin/env bash
# describe.sh LIBRARY INCLUDE_FOLDER prints the interface in libabigail's format: the type of each
# function that the library exports, every type of both headers, and the value of every constant.
#
# libferry itself would not do: it lacks the descriptor, and its debug information has no constants
# but all the private structs. So a small library is made that has a variable of each type.
set -euo pipefail
library=$1 include=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo '#include <ferry/plugin.h>' >"$scratch/interface.c"
words=$(cc -I "$include" -E -P "$scratch/interface.c" | grep -oE '\b(FERRY|ferry)_\w+' | sort -u)
{
    nm --dynamic --defined-only --with-symbol-versions "$library" |
        sed -n 's/.* T \(ferry_\w*\)@@FERRY_\([0-9]*\)\.\([0-9]*\)$/__typeof__(\1) *\1_since_\2_\3;/p'
    cat "$include"/ferry/{ferry,plugin}.h |
        sed -nE 's/^(typedef struct \{.*)?\} (ferry_\w+);$/\2 *type_\2;/p'
    echo "enum constants {"
    for constant in $(grep ^FERRY_ <<<"$words") FERRY_PLUGIN_ABI FERRY_DECLINED FERRY_VERSION_MAJOR; do
        echo "    value_of_$constant = $constant,"
    done
    echo "    opaque_of_3_bytes = (int)FERRY_OPAQUE(3)"
    echo "} constants;"
} >>"$scratch/interface.c"

cd "$scratch"
gcc -std=c11 -g -shared -fPIC -I "$include" -fdebug-prefix-map="$scratch"=. interface.c -o interface.so
abidw --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs \
    --type-id-style hash interface.so
