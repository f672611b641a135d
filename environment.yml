# The compiled parts. `make env` adds oclnb and its Python dependencies from pyproject.toml,
# and on x86-64 Linux rocm-device-libs, which conda-forge builds for no other system.
name: oclnb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - nodejs
  - numpy
  - pyopencl
  - pocl>=7
  # For the profiler and the assembly view. This is the release that PoCL is built with.
  - clang-19
