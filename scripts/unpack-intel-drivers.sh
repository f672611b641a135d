#!/usr/bin/env bash
# Unpack Intel's newest and legacy GPU drivers from Debian unstable into FOLDER. Nothing is
# installed. They need a newer C library than a stable Debian has, so FOLDER/bin/python is a
# copy of PYTHON, with the same packages, that runs on the unpacked one. Needs apt and patchelf.
#
#   scripts/unpack-intel-drivers.sh build/intel .venv/bin/python
#   OCLNB_INTEL_DRIVER=build/intel/newest.so build/intel/bin/python -m pytest tests/hints
#
# FOLDER/legacy.so is the driver for Skylake and other older GPUs.
set -euo pipefail
[[ $# == 2 ]] || { echo "usage: $0 FOLDER PYTHON" >&2; exit 2; }
mkdir -p "$1"/{apt/lists/partial,apt/archives/partial,root}
folder=$(realpath "$1")
python=$2
libraries=$folder/root/usr/lib/x86_64-linux-gnu

# Use the mirror that this machine already uses.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [signed-by=$keyring] ${mirror:?run apt-get update first} sid main" > "$folder/apt/sources.list"
: > "$folder/apt/status"
private_apt() {
    apt-get -qq -o Dir::State="$folder/apt" -o Dir::State::status="$folder/apt/status" \
        -o Dir::Cache="$folder/apt" -o Dir::Etc::SourceList="$folder/apt/sources.list" \
        -o Dir::Etc::SourceParts=- -o APT::Sandbox::User="$(id -un)" "$@"
}
private_apt update
private_apt install --download-only --no-install-recommends intel-opencl-icd intel-opencl-icd-legacy
for package in "$folder"/apt/archives/*.deb; do
    dpkg-deb --extract "$package" "$folder/root"
done
ln -sf "$libraries/intel-opencl/libigdrcl.so" "$folder/newest.so"
ln -sf "$libraries/intel-opencl/libigdrcl_legacy1.so" "$folder/legacy.so"

find_packages='import sysconfig; print(sysconfig.get_path("purelib"))'
"$python" -m venv --copies --without-pip "$folder"
echo "import site; site.addsitedir('$("$python" -c "$find_packages")')" \
    > "$("$folder/bin/python" -c "$find_packages")/original.pth"
# Unlike a RUNPATH, an RPATH also serves the libraries that Python loads later.
own_libraries=$("$python" -c 'import sys; print(sys.base_prefix)')/lib
patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" \
    --force-rpath --set-rpath "$libraries:$own_libraries" "$folder/bin/python"
# Or else a package would load conda's C++ library first, which may be too old for the drivers.
patchelf --add-needed libstdc++.so.6 "$folder/bin/python"
