#!/bin/sh
# Builds the plugin's folder alone against an installed Ferry, and runs a job over the result.
# usage: build-alone.sh CMAKE FERRY_BUILD PLUGIN_SOURCE MPICC JOB...
set -eu
cmake=$1 build=$2 source=$3 wrapper=$4
shift 4

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$cmake" --install "$build" --prefix "$scratch/ferry" >/dev/null
# A site's MPI lies outside PATH. This one's launcher only says that it was called.
mkdir "$scratch/mpi"
printf '#!/bin/sh\nexec "%s" "$@"\n' "$wrapper" >"$scratch/mpi/mpicc"
printf '#!/bin/sh\necho "site $*"\n' >"$scratch/mpi/mpirun"
chmod +x "$scratch/mpi/mpicc" "$scratch/mpi/mpirun"
cp -R "$source" "$scratch/source"
"$cmake" -S "$scratch/source" -B "$scratch/build" -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_PREFIX_PATH="$scratch/ferry" -DCMAKE_INSTALL_PREFIX="$scratch/site" \
    -DFERRY_MPI_WRAPPERS="$scratch/mpi/mpicc"
"$cmake" --build "$scratch/build" --parallel 2
"$cmake" --install "$scratch/build"

# By its path, so that the plugin of the main build cannot stand in.
FERRY_BACKEND="$scratch/site/lib/ferry/libferry-mpi.so" "$@"

said=$(FERRY_PLUGIN_PATH="$scratch/site/lib/ferry" "$scratch/ferry/bin/ferry" run -n 2 --backend mpi job)
[ "$said" = "site -n 2 job" ]
