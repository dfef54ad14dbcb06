#!/usr/bin/env bash
# rules.sh SOURCE_FOLDER runs scripts/lint on a small project of Ferry's shape, which is clean at
# first. It must then report each cycle of calls and each private header that is planted.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
need git cmake nm tsort
mkdir "$scratch/project"
cd "$scratch/project"
git init --quiet
mkdir -p scripts core/base plugins/one mpi tools/base conformance
cp "$1"/scripts/{lint,common.sh,call-cycles} scripts
echo /build >.gitignore
touch core/base/{private,namesake}.h tools/base/namesake.h

folders=(core plugins/one mpi tools)
printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(Small C)' \
    'set(CMAKE_EXPORT_COMPILE_COMMANDS ON)' >CMakeLists.txt
for folder in "${folders[@]}"; do
    echo "add_subdirectory($folder)" >>CMakeLists.txt
    echo "add_library(${folder##*/} a.c b.c c.c)" >"$folder/CMakeLists.txt"
    echo 'int data; int b(void); int a(void) { return b(); }' >"$folder/a.c"
    echo 'int c(void); int b(void) { return c(); }' >"$folder/b.c"
    echo 'extern int data; int c(void) { return data; }' >"$folder/c.c"
done
echo '#include "base/namesake.h"' >tools/base/own.h
expect 0 scripts/lint --only cycles,private_headers

for folder in "${folders[@]}"; do
    echo 'int a(void); int c(void) { return a(); }' >"$folder/c.c"
done
expect 1 scripts/lint --only cycles
for folder in "${folders[@]}"; do
    says err "^$folder \\(${folder##*/}\\): these files call each other in a cycle" 1
done
says err '^    (a.c calls b in b.c|b.c calls c in c.c|c.c calls a in a.c)$' 12

for folder in plugins/one mpi tools conformance; do
    for header in base/private.h "$(realpath --relative-to=$folder core/base/private.h)"; do
        echo "#include \"$header\"" >$folder/planted.h
        expect 1 scripts/lint --only private_headers
        says err "^$folder/planted.h includes $header, but only the public headers"
    done
    rm $folder/planted.h
done
