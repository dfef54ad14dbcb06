# shellcheck shell=bash
# What the scripts share: the Debian packages that they need, and how they build.

# shellcheck disable=SC2034 # the scripts that source this file use them
{
    root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
    cores=$(nproc)

    # A name after a colon is a program that will do in place of the package.
    build_packages=(gcc:cc libc6-dev cmake:cmake make:make ninja-build:ninja pkgconf:pkg-config
        libcsv-dev libhwloc-dev libjansson-dev)
    cluster_packages=(libopenmpi-dev openmpi-bin libmpich-dev mpich openssh-client:ssh libucx-dev
        libpmix-dev iproute2:ip util-linux:unshare hostname:hostname)
    test_packages=("${cluster_packages[@]}" libcmocka-dev g++:c++ man-db:man clang:clang
        libclang-rt-dev python3:python3 abigail-tools:abidiff binutils:nm git:git
        dpkg-dev:dpkg-shlibdeps file:file gfortran:gfortran autoconf:autoconf meson:meson
        valgrind:valgrind)
    [[ $(uname -m) != x86_64 ]] ||
        test_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
    # Installing these starts their daemons, so outside CI their tests run only where they are there.
    [[ ${CI:-} != true ]] || test_packages+=(slurmctld slurmd slurm-client munge)
    lint_packages=(clang-format:clang-format clang-tidy:clang-tidy shellcheck:shellcheck git:git
        binutils:readelf)
}

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "$(basename "$0"): $*"
    exit 1
}

is_installed() {
    [[ $1 == *:* ]] && command -v "${1#*:}" >/dev/null && return
    [[ $(dpkg-query -W -f '${db:Status-Status}' "${1%:*}" 2>/dev/null) == installed* ]]
}

# Installs those of the packages that are missing. Where it cannot, it lists them and goes on,
# except in CI, where nothing may be left out.
install_packages() {
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("${package%:*}")
    done
    ((${#missing[@]} > 0)) || return 0

    if ((EUID == 0)) && command -v apt-get >/dev/null; then
        say "Installing with apt-get: ${missing[*]}"
        apt-get update -qq >&2 || true
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
            "${missing[@]}" >&2 && return
    fi
    [[ ${CI:-} != true ]] || die "these packages are missing: ${missing[*]}"
    say "Going on without what needs these Debian packages. To get them, run as root:"
    say "    apt-get install ${missing[*]}"
}

is_recent_nvcc() {
    local release
    release=$("$1" --version 2>/dev/null | sed -n 's/.*release \([0-9.]*\),.*/\1/p')
    [[ -n $release ]] && printf '%s\n' 12.4 "$release" | sort --check=quiet --version-sort
}

# install_conda PREFIX PACKAGE... makes that folder anew, from conda-forge.
install_conda() {
    command -v micromamba >/dev/null || die "this needs micromamba, to install: ${*:2}"
    say "Installing with micromamba, from conda-forge into $1: ${*:2}"
    rm -rf "$1"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge \
        "${@:2}" >&2
}

# Puts an nvcc that can build the GPU kernels on PATH. Debian 12 has none, so where the machine has
# none either, it comes from conda-forge, into build-nvcc/.
install_nvcc() {
    local prefix=$root/build-nvcc packages=(cuda-nvcc-impl cuda-driver-dev cuda-version=13.0)
    ! is_recent_nvcc nvcc || return 0
    if is_recent_nvcc /usr/local/cuda/bin/nvcc; then
        export PATH=/usr/local/cuda/bin:$PATH
        return
    fi
    if ! is_recent_nvcc "$prefix/bin/nvcc"; then
        install_conda "$prefix" "${packages[@]}"
    fi
    export PATH=$prefix/bin:$PATH
}

# configure FOLDER [CMAKE OPTIONS...] shows what is left out, and all of CMake's output on a failure.
configure() {
    local folder=$1 output
    shift
    command -v cmake >/dev/null || die "building needs cmake and a C compiler"
    if [[ ! -e $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then
        set -- -G Ninja "$@"
    fi
    if ! output=$(cmake -S "$root" -B "$folder" "$@" 2>&1); then
        say "$output"
        return 1
    fi
    grep -e '^-- Ferry:' <<<"$output" >&2 || true
}

# build FOLDER [TARGET...] is silent unless it fails.
build() {
    local folder=$1 output
    shift
    say "Building in $folder"
    if ! output=$(cmake --build "$folder" --parallel "$cores" ${1:+--target} "$@" 2>&1); then
        grep -v '^\[' <<<"$output" >&2
        return 1
    fi
}

# run_tests FOLDER [CTEST OPTIONS...] runs three tests at a time: most start several ranks, but
# spend half their time waiting.
run_tests() {
    (cd "$1" && ctest --output-on-failure --no-tests=error --parallel 3 "${@:2}")
}
