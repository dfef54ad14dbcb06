#!/usr/bin/env bash
# headers.sh INCLUDE_FOLDER compiles each public header alone, as C11 and C++17, under every
# compiler that is here and the warnings of a strict project.
set -euo pipefail
warnings=(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wundef -Wcast-qual -Werror)

while read -r compiler flags; do
    if ! command -v "$compiler" >/dev/null; then
        echo "$compiler was not found"
        [[ ${CI:-} != true ]]
        continue
    fi
    for header in ferry.h binding.h plugin.h; do
        # shellcheck disable=SC2086 # several flags
        printf '#include <ferry/%s>\n#include <ferry/%s>\n%s\n' "$header" "$header" \
            'ferry_type both(const float *x);
             ferry_type both(const float *x) { return FERRY_TYPE_OF(x) + FERRY_OPAQUE(sizeof *x); }' |
            "$compiler" $flags "${warnings[@]}" -I "$1" -fsyntax-only -
    done
done <<'COMPILERS'
cc -x c -std=c11 -Wstrict-prototypes
clang -x c -std=c11 -Wstrict-prototypes
c++ -x c++ -std=c++17 -Wzero-as-null-pointer-constant
clang++ -x c++ -std=c++17 -Wzero-as-null-pointer-constant
COMPILERS
