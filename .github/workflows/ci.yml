name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  OCLNB_REFERENCE_DATA: none # The stored results are not in the repository.

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      image: debian:12
      # The newcomer leg mounts overlays, and Chromium needs more shared memory than the default.
      options: --privileged --shm-size 2g
    env:
      LANG: C.UTF-8
    steps:
      - name: Install what the actions need
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends bzip2 ca-certificates curl git
          git config --system --add safe.directory '*'
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: build/site

  # Each system is set up as the README says.
  other-systems:
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: macos-latest
            python: .venv/bin/python
          - system: windows-latest
            python: python
    defaults:
      run:
        shell: bash
    env:
      PYTHON: ${{ matrix.python }}
      OCLNB_DEVICE: cpu
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'macOS'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - if: runner.os == 'macOS'
        run: make env
      - if: runner.os == 'Windows'
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: runner.os == 'Windows'
        run: python -m pip install ".[lab,cpu]"
      - name: Check the device
        run: '"$PYTHON" -m oclnb doctor --device cpu'
      - name: Run the core tests
        # There is no GROMACS here. With CI set, its tests would fail instead of skipping.
        run: |
          "$PYTHON" -m pip install hypothesis
          CI='' "$PYTHON" -m pytest -m 'not slow' @tests/core.txt
      - name: Run the first lessons
        run: '"$PYTHON" -m oclnb check notebooks/1_start/0[12]_*.ipynb'
