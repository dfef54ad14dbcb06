#!/usr/bin/env bash
# symbols.sh BUILD_FOLDER checks what the library and the plugins export, and where they search.
set -euo pipefail
build=$1 library=$1/lib/libferry.so
source=$(dirname "$0")/../../..
headers=$source/include/ferry

fail() {
    echo "$*" >&2
    exit 1
}

exports() {
    nm --dynamic --defined-only --with-symbol-versions "$1" | awk '$2 != "A" { print $3 }' | sort
}

[[ $(readelf --dynamic "$library") == *'soname: [libferry.so.1]'* ]] || fail "the soname has changed"
! exports "$library" | grep -vE '@@FERRY_1\.[0-9]+$' || fail "those symbols have no version"
declared=$(sed -nE 's/^FERRY_API [^(]*\b(ferry_\w+)\(.*/\1/p' "$headers"/{ferry,binding}.h | sort)
diff <(echo "$declared") <(exports "$library" | sed 's/@.*//' | sort) ||
    fail "what ferry.h and binding.h declare (<) is not what libferry exports (>)"

# The MPI library has no versions, as MPICH's has none. Each call has two names, also those
# that it has only so that prebuilt binaries load.
mpi=$build/lib/ferry-mpi/libmpi.so
[[ $(readelf --dynamic "$mpi") == *'soname: [libmpi.so.12]'* ]] || fail "the soname has changed"
declared=$({
    cc -E -P -include "$headers/mpi/mpi.h" - </dev/null | grep -oE '\bPMPI_\w+'
    grep -oE '\bPMPI_\w+' "$source/mpi/extensions.c"
    grep -oE '\b(DYNAMIC|SESSIONS|PARTITIONED|NEWER)\([A-Z]\w+' "$source/mpi/refusals.c" | sed 's/.*(/PMPI_/'
} | sort)
diff <(echo "$declared") <(exports "$mpi" | grep ^PMPI_) ||
    fail "what the MPI library declares (<) is not what libmpi exports (>)"
! comm -23 <(echo "${declared//PMPI_/MPI_}") <(exports "$mpi") | grep . || fail "libmpi lacks those"
[[ $(exports "$mpi" | grep -vE '^P?MPI[IRX]?_') == ferry_mpi_library ]] ||
    fail "libmpi exports names that are not MPI's, or lacks ferry_mpi_library"

for plugin in "$build"/lib/ferry/libferry-*.so; do
    [[ $(exports "$plugin") == ferry_plugin ]] || fail "$plugin exports $(exports "$plugin")"
done

for file in "$build"/{bin/ferry,libexec/ferry/*,lib/libferry*.so,lib/ferry/*.so,lib/ferry-mpi/*.so}; do
    ! readelf --dynamic "$file" | grep -E 'R(UN)?PATH.*(\[:|::|:\])' ||
        fail "the run path of $file has an empty entry, which is the current directory"
done
