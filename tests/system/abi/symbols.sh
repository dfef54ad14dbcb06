#!/usr/bin/env bash
# symbols.sh BUILD_FOLDER checks what the library and the plugins export, and where they search.
set -euo pipefail
build=$1 library=$1/lib/libferry.so
header=$(dirname "$0")/../../../include/ferry/ferry.h

fail() {
    echo "$*" >&2
    exit 1
}

exports() {
    nm --dynamic --defined-only --with-symbol-versions "$1" | awk '$2 != "A" { print $3 }' | sort
}

[[ $(readelf --dynamic "$library") == *'soname: [libferry.so.1]'* ]] || fail "the soname has changed"
! exports "$library" | grep -vE '@@FERRY_1\.[0-9]+$' || fail "those symbols have no version"
declared=$(sed -nE 's/^FERRY_API [^(]*\b(ferry_\w+)\(.*/\1/p' "$header" | sort)
diff <(echo "$declared") <(exports "$library" | sed 's/@.*//' | sort) ||
    fail "what ferry.h declares (<) is not what libferry exports (>)"

mpi=$build/lib/libferrympi.so
[[ $(readelf --dynamic "$mpi") == *'soname: [libferrympi.so.1]'* ]] || fail "the soname has changed"
declared=$(sed -nE '/^#/!s/.*FERRY_MPI_\((\w+)\).*/ferry_mpi_\1/p' "${header%/*}/mpi/mpi.h" | sort)
diff <(echo "$declared") <(exports "$mpi" | sed -E 's/@@FERRY_1\.[0-9]+$//' | sort) ||
    fail "what mpi.h declares (<) is not what libferrympi exports with a version (>)"

for plugin in "$build"/lib/ferry/libferry-*.so; do
    [[ $(exports "$plugin") == ferry_plugin ]] || fail "$plugin exports $(exports "$plugin")"
done

for file in "$build"/{bin/ferry,libexec/ferry/*,lib/libferry*.so,lib/ferry/*.so}; do
    ! readelf --dynamic "$file" | grep -E 'R(UN)?PATH.*(\[:|::|:\])' ||
        fail "the run path of $file has an empty entry, which is the current directory"
done
