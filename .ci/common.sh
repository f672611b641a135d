# Read by .ci/run and by each leg. A leg can be run alone, after `make env-dev`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export CI=true # A test that lacks a tool now fails instead of skipping.
export OCLNB_REFERENCE_DATA="${OCLNB_REFERENCE_DATA:-$(dirname "$PWD")/shared/reference}"
export OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive # Idle threads would spin on busy cores.
unset PYTHONDONTWRITEBYTECODE # The tests start hundreds of Pythons.

venv=${VENV:-$PWD/.venv}
mapfile -t core_tests < tests/core.txt

as_root() { if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi; }

conda_prefix() { # FOLDER PACKAGE...
    rm -rf "$1"
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$PWD/$1" "${@:2}"
}

# Gives a conda prefix that has Python and PoCL its libraries from pip.
pip_install() { # FOLDER REQUIREMENT...
    "$1/bin/python" -m pip install -qq --no-compile "${@:2}"
    export OCL_ICD_VENDORS=$PWD/$1/etc/OpenCL/vendors # pyopencl's wheel has a loader of its own.
}
