#!/bin/sh
# Creates .venv and installs oclnb into it with one extra, "lab" or "dev". Run by the Makefile.
set -eu
cd "$(dirname "$0")/.."

extra=$1
python=.venv/bin/python
# Exists from the first change to .venv until the last, so an interrupted run leaves it behind.
unfinished=.venv-unfinished
# What this script made .venv from. A .venv without it is somebody else's, and is never deleted.
origin=.venv/.made-from

say() { printf '==> %s\n' "$*"; }
fail() { printf 'make-env: %s\n' "$*" >&2; exit 1; }
is_x86_64_linux() { [ "$(uname -sm)" = "Linux x86_64" ]; }
describe_origin() { pwd -P; cat environment.yml; }

find_installer() {
    # The two variables cover installations that the shell knows only as a function.
    for tool in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
        if [ -n "$tool" ] && command -v "$tool"; then return; fi
    done
    echo pip
}

create_with_pip() {
    for candidate in python3 python3.13 python3.12 python3.11; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$candidate" -m venv .venv || fail "venv failed. On Debian: apt install python3-venv"
            return
        fi
    done
    fail "oclnb needs Python 3.11 or later, or one of micromamba, mamba and conda"
}

create() {
    installer=${INSTALLER:-$(find_installer)}
    say "Creating .venv with $installer"
    echo creating > "$unfinished"
    # After a failure the user may make a .venv by hand, which must not pass for our leftovers.
    trap 'rm -rf .venv "$unfinished"' EXIT
    trap 'exit 130' HUP INT TERM
    if [ "$installer" = pip ]; then
        create_with_pip
    else
        command -v "$installer" > /dev/null || fail "INSTALLER=$installer was not found"
        CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
            "$installer" env create --quiet --prefix "$PWD/.venv" --file environment.yml
        if is_x86_64_linux; then
            "$installer" install --yes --quiet --prefix "$PWD/.venv" --override-channels \
                --channel conda-forge rocm-device-libs ||
                say "rocm-device-libs could not be had, so there will be no assembly for AMD's GPUs"
        fi
    fi
    describe_origin > "$origin"
    trap - EXIT
}

needs_fresh_start() {
    if [ -f "$origin" ]; then
        [ -f "$unfinished" ] || ! describe_origin | cmp -s - "$origin"
    else
        grep -qs creating "$unfinished"
    fi
}

pip_install() { "$python" -m pip install --quiet --editable ".[$1]"; }

# The packages' own .icd file names a path that does not exist. oclnb finds the driver regardless,
# but plain pyopencl needs a file beside its loader. Under a path with spaces the driver fails
# unless oclnb loads it.
register_cpu_driver() {
    driver=$(pwd -P)/.venv/lib/libintelocl.so
    case $driver in *" "*) return ;; esac
    for folder in .venv/lib/python3*/site-packages/pyopencl/.libs; do
        if [ -f "$driver" ] && [ -d "$folder" ]; then echo "$driver" > "$folder/intel-cpu.icd"; fi
    done
}

has_working_device() {
    OCLNB_DEVICE='' "$python" -c 'import oclnb.opencl; oclnb.opencl.select_device()' 2> /dev/null
}

if [ -e .venv ] && needs_fresh_start; then
    say "Starting afresh: .venv is unfinished, has moved, or predates environment.yml"
    echo creating > "$unfinished"
    rm -rf .venv
fi
[ -e .venv ] || create
"$python" -m pip --version > /dev/null 2>&1 || fail ".venv has no working pip. Delete it and retry"

echo installing > "$unfinished"
rm -f .venv/.has-lab .venv/.has-dev
say "Installing oclnb[$extra]; the first time takes a few minutes"
pip_install "$extra"
if ! has_working_device && [ ! -d .venv/conda-meta ]; then
    say "No OpenCL driver works here, so installing one for the CPU"
    pip_install cpu
    register_cpu_driver
fi
rm "$unfinished"

if is_x86_64_linux; then
    say "Looking for Intel's driver, which sends the real hints"
    "$python" -m oclnb install-intel-driver ||
        say "Intel's driver is missing, so hints will be oclnb's estimates." \
            "To try again: .venv/bin/oclnb install-intel-driver"
fi

if ! has_working_device; then
    "$python" -m oclnb doctor || true
    say "oclnb is installed, but it cannot run kernels until the above is mended"
fi
say "To use the oclnb command in this shell: export PATH=\"$(pwd -P)/.venv/bin:\$PATH\""
touch .venv/.has-lab ".venv/.has-$extra"
