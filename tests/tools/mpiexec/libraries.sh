#!/usr/bin/env bash
# libraries.sh BUILD SMALL_MPI LOAD_MPI: a program loads Ferry's MPI library, or the job fails and
# says why. The programs are built with the real MPIs, and small_mpi.c stands in for Ferry's.
# shellcheck disable=SC2016 source=tests/support/harness.sh
. "$(dirname "$0")/../../support/harness.sh"
build=$1 small=$2 load=$3
need cc mpicc.mpich mpicc.openmpi mpirun.mpich mpirun.openmpi
isolate "$@"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
cd "$scratch"

install_at() {
    mkdir -p "$1/bin" "$1/lib/ferry-mpi"
    cp "$build"/bin/ferry{,-mpiexec} "$1/bin"
    cp -r "$build/lib/ferry-preload" "$1/lib"
    ln -s "$build"/lib/libferry.so.? "$1/lib"
    cp "$small" "$1/lib/ferry-mpi/libmpi.so.12"
}
install_at plain
install_at 'with space'
PATH=$scratch/plain/bin:$PATH

cat >size.c <<'END'
#include <mpi.h>
#include <stdio.h>
int main(void)
{
    int size;
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("size %d\n", size);
    return MPI_Finalize();
}
END
mpicc.mpich -fPIC -c size.c
mpicc.openmpi size.c -o open-mpi
mpicc.openmpi -shared -fPIC size.c -o open-mpi.so
library_of() { ldd "$1" | awk '/libmpi/ { print $3; exit }'; }

# A folder of the program's own has the real MPICH under one name, and a decoy under the others.
mkdir own
mpicc.mpich size.o -o mpich
ln -s "$(library_of mpich)" own/libmpich.so.12
printf 'void MPI_%s(void) { __builtin_trap(); }\n' Init Comm_size Finalize >decoy.c
cc -shared -fPIC decoy.c -Wl,-soname,libmpi.so.12 -o own/libmpi.so.12
ln -s libmpi.so.12 own/libmpi.so
rpath=-Wl,--disable-new-dtags,-rpath,$scratch/own
cc size.o own/libmpich.so.12 "$rpath" -o mpich-rpath
cc size.o own/libmpi.so.12 "$rpath" -o rpath
cc size.o own/libmpi.so.12 "-Wl,--enable-new-dtags,-rpath,$scratch/own" -o runpath
cc -shared size.o own/libmpi.so.12 "$rpath" -o module.so

on_ferry() {
    expect 0 "$@"
    says out '^on Ferry, size 3$' 3
    lacks err .
}
for program in ./mpich ./mpich-rpath ./rpath ./runpath; do on_ferry ferry-mpiexec -n 3 $program; done
on_ferry ferry-mpiexec -n 3 "$load" ./module.so
on_ferry ferry-mpiexec -n 3 sh -c 'LD_LIBRARY_PATH=$PWD/own ./runpath; exit'
on_ferry ferry-mpiexec -n 1 ./rpath : -n 2 ./mpich
on_ferry 'with space/bin/ferry-mpiexec' -n 3 ./rpath
if cc -fsanitize=address size.o own/libmpi.so.12 "$rpath" -o sanitized; then
    on_ferry ferry-mpiexec -n 3 ./sanitized
fi
for launcher in mpirun.mpich mpirun.openmpi 'ferry run'; do
    # shellcheck disable=SC2086 # several words
    on_ferry $launcher -n 3 ferry exec ./rpath
done
on_ferry ferry-mpiexec --mpirun mpirun.mpich -n 1 ./rpath : -n 2 ./mpich
for name in libmpi.so libmpi.so.12 libmpich.so.12; do
    expect 0 ferry-mpiexec -n 2 -x "LD_LIBRARY_PATH=$scratch/own" "$load" $name
    says out '^Ferry$' 2
done
# Ferry's own PMPI_ functions are no sign of a real MPI.
expect 0 env FERRY_LOG=info 'FERRY_BOOT_PLUGINS=absent:PMPI_Initialized()' ferry exec ./rpath
lacks err absent

# A profiling layer that the program is linked with still comes first.
echo 'int puts(const char *); int MPI_Finalize(void) { return puts("profiled") < 0; }' >layer.c
cc -shared -fPIC layer.c -o own/liblayer.so
cc size.o -Lown -llayer own/libmpi.so.12 "$rpath" -o profiled
expect 0 ferry-mpiexec -n 1 ./profiled
says out '^profiled$' 1

# refused CAUSE COMMAND...
refused() {
    expect failure "${@:2}"
    says err "$1"
    lacks out 'size|other'
}
open_mpi='uses the MPI library .*libmpi.so.40, which Ferry cannot stand in for'
refused "$open_mpi" ferry-mpiexec -n 2 ./open-mpi
refused "$open_mpi" ferry-mpiexec -n 2 "$load" ./open-mpi.so
refused "$open_mpi" mpirun.mpich -n 2 ferry exec ./open-mpi
# Nothing that is preloaded reaches an MPI that is opened by its path, as none reaches a static one.
refused 'has started an MPI library of its own' ferry-mpiexec -n 2 "$load" "$(library_of mpich)"
refused 'cannot_run_programs_built_for_Open_MPI' ferry-mpiexec -n 2 "$load" "$(library_of open-mpi)"
