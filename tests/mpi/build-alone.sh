#!/bin/sh
# Builds the plugin's folder alone against an installed Ferry, and runs a job over the result.
# usage: build-alone.sh CMAKE FERRY_BUILD PLUGIN_SOURCE MPICC JOB...
set -eu
cmake=$1 build=$2 source=$3 wrapper=$4
shift 4

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$cmake" --install "$build" --prefix "$scratch/ferry" >/dev/null
cp -R "$source" "$scratch/source"
"$cmake" -S "$scratch/source" -B "$scratch/build" -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_PREFIX_PATH="$scratch/ferry" -DCMAKE_INSTALL_PREFIX="$scratch/site" \
    -DFERRY_MPI_WRAPPERS="$wrapper"
"$cmake" --build "$scratch/build" --parallel 2
"$cmake" --install "$scratch/build"

# By its path, so that the plugin of the main build cannot stand in.
FERRY_BACKEND="$scratch/site/lib/ferry/libferry-mpi.so" "$@"
