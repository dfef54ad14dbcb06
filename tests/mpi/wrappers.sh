#!/usr/bin/env bash
# wrappers.sh BUILD_FOLDER CMAKE: the compiler wrappers, in the build folder and a moved install,
# and the build systems that find Ferry as they find any MPI.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"
build=$1 cmake=$2
outside=$(dirname "$(realpath "$0")")/outside
cd -P "$scratch"

# adds_up BIN PROGRAM
adds_up() {
    [[ $("$2") == 0 && $("$1/ferry-mpiexec" -np 3 "$2") == 3 ]] || fail "$2 gives a wrong sum"
    [[ $(ldd "$2") == *'/ferry-mpi/libmpi.so.12'* ]] || fail "$2 has another MPI"
}

strict=(-pedantic -Wall -Wextra -Werror)
expect 0 "$build/bin/ferry-mpicc" -std=c89 "${strict[@]}" "$outside/sum.c" -o built
adds_up "$build/bin" ./built

for part in core mpi tools plugins/inmem; do
    "$cmake" --install "$build/$part" --prefix "$PWD/first" >/dev/null
done
prefix="$PWD/moved, it's here"
mv first "$prefix"
bin=$prefix/bin

# A link to the wrapper works, and a program's own stand-ins for mpi.h and the library are passed over.
mkdir stub
echo '#error the stub was used' >stub/mpi.h
echo 'not a library' >stub/libmpi.so
ln -s "$bin/ferry-mpicc" mpicc
expect 0 ./mpicc -I stub -c "$outside/sum.c" -o "an object.o"
expect 0 ./mpicc -L stub "an object.o" -o linked
adds_up "$bin" ./linked
[[ $(ldd linked) == *"$prefix/lib/ferry-mpi/libmpi.so"* ]] || fail "it does not use the install"
cp "$outside/sum.c" sum.cpp
expect 0 "$bin/ferry-mpicxx" -std=c++98 "${strict[@]}" sum.cpp -o plus
adds_up "$bin" ./plus

expect 0 ./mpicc -v
[[ $(FERRY_CC="my cc" ./mpicc -show -c x.c) == "my cc -I"*" -c x.c" ]] || fail "-show is wrong"
odd_name="\$(false) \"\`"
eval "$(./mpicc -show "$outside/sum.c" -o "$odd_name")"
[[ -x $odd_name ]] || fail "what -show prints does not stay text in a shell"

# What is left out is not declared, but old C that declares nothing still builds.
expect failure "$bin/ferry-mpicxx" -DUNCOVERED -c sum.cpp
says err MPI_Close_port
echo 'int main() { return MPI_Init(0, 0) || MPI_Finalize(); }' >old.c
expect 0 ./mpicc -std=gnu89 old.c -o old

# The build systems themselves cannot take spaces or apostrophes in paths.
mv "$prefix" again
bin=$PWD/again/bin usual=$PWD/again/lib/ferry-mpi
expect 0 "$cmake" -S "$outside" -B by-cmake -DMPI_HOME="$usual"
expect 0 "$cmake" --build by-cmake
adds_up "$bin" by-cmake/sum-c
adds_up "$bin" by-cmake/sum-cxx

need autoconf
echo 'AC_INIT([probe], [1])
AC_PROG_CC([mpicc])
AC_CHECK_FUNC([MPI_Init], [], [AC_MSG_ERROR([no MPI])])
AC_CHECK_HEADER([ferry/ferry.h], [], [AC_MSG_ERROR([another MPI])])
AC_OUTPUT' >configure.ac
expect 0 autoconf
PATH=$usual/bin:$PATH expect 0 ./configure

need meson ninja
# Meson 1.0 takes Open MPI's pkg-config file ahead of any MPI's mpicc, so that is hidden.
PATH=$usual/bin:$PATH PKG_CONFIG_LIBDIR=$scratch/none expect 0 meson setup by-meson "$outside"
expect 0 ninja -C by-meson
adds_up "$bin" by-meson/sum
