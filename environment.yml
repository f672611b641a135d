# The compiled parts. `make env` adds oclnb and its Python dependencies from pyproject.toml.
name: oclnb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - numpy
  - pyopencl
  - pocl>=7
