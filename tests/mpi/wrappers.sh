#!/usr/bin/env bash
# wrappers.sh BUILD_FOLDER CMAKE: the wrappers and FindMPI, in the build folder and a moved install.
set -euo pipefail
build=$1 cmake=$2
outside=$(dirname "$(realpath "$0")")/outside
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "$*"
    exit 1
}

# adds_up BIN PROGRAM
adds_up() {
    [[ $("$2") == 0 && $("$1/ferry-mpiexec" -np 3 "$2") == 3 ]] || fail "$2 gives a wrong sum"
}

# refused WORDS COMMAND...
refused() {
    local output
    ! output=$("${@:2}" 2>&1) || fail "not refused: ${*:2}"
    [[ $output == *"$1"* ]] || fail "no '$1' in: $output"
}

# The library exports what the header declares, each with a version, and no name of a real MPI.
diff <(grep -oE 'FERRY_MPI_\([A-Z]\w+' "$build/include/ferry/mpi/mpi.h" | sed 's/.*(/ferry_mpi_/' | sort) \
    <(nm --dynamic --defined-only --with-symbol-versions "$build/lib/libferrympi.so" |
        awk '$2 != "A" { print sub(/@@FERRY_1[.][0-9]+$/, "", $3) ? $3 : $3 " has no version" }' | sort)

strict=(-pedantic -Wall -Wextra -Werror)
"$build/bin/ferry-mpicc" -std=c89 "${strict[@]}" "$outside/sum.c" -o built
adds_up "$build/bin" ./built

for part in core mpi tools plugins/inmem; do
    "$cmake" --install "$build/$part" --prefix "$scratch/first" >/dev/null
done
prefix="$scratch/moved, it's here"
mv first "$prefix"
bin=$prefix/bin

# A link to the wrapper works, and a program's own stand-in for mpi.h is passed over.
mkdir stub
echo '#error the stub was used' >stub/mpi.h
ln -s "$bin/ferry-mpicc" mpicc
./mpicc -I stub -c "$outside/sum.c" -o "an object.o"
./mpicc "an object.o" -o linked
adds_up "$bin" ./linked
[[ $(ldd linked) == *"$prefix/lib/libferrympi.so"* ]] || fail "it does not use the install"
cp "$outside/sum.c" sum.cpp
"$bin/ferry-mpicxx" -std=c++98 "${strict[@]}" sum.cpp -o plus
adds_up "$bin" ./plus

./mpicc -v 2>/dev/null
[[ $(FERRY_CC="my cc" ./mpicc -show -c x.c) == "my cc -I"*" -c x.c" ]] || fail "-show is wrong"
odd_name="\$(false) \"\`"
eval "$(./mpicc -show "$outside/sum.c" -o "$odd_name")"
[[ -x $odd_name ]] || fail "what -show prints does not stay text in a shell"

refused MPI_Dims_create ./mpicc -DUNCOVERED -shared -fPIC "$outside/sum.c" -o uncovered.so
refused MPI_Dims_create "$bin/ferry-mpicxx" -DUNCOVERED -c sum.cpp
refused "second program" "$bin/ferry-mpiexec" -n 1 ./linked : -n 1 ./plus

# FindMPI itself drops apostrophes from paths.
mv "$prefix" "moved again"
bin="$scratch/moved again/bin"
{
    "$cmake" -S "$outside" -B project -DMPI_C_COMPILER="$bin/ferry-mpicc" \
        -DMPI_CXX_COMPILER="$bin/ferry-mpicxx" -DMPIEXEC_EXECUTABLE="$bin/ferry-mpiexec" &&
        "$cmake" --build project
} >log 2>&1 || fail "$(cat log)"
adds_up "$bin" project/sum-c
adds_up "$bin" project/sum-cxx
