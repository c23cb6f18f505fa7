name: Test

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

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      OPENBLAS_NUM_THREADS: "1" # the tests already use every core
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Install what Qt needs from the system
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y libegl1 libgl1 libdbus-1-3 libxkbcommon0 fonts-dejavu-core
      - name: Install nmsviewer
        run: python -m pip install --editable ".[dev]"
      - name: Run the tests
        run: python -m pytest -n auto --dist worksteal
      - name: Check style, types and imports
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: |
          ruff check
          ruff format --check
          mypy
          lint-imports
      - name: Open the sample
        run: nmsviewer --screenshot sample.png
      - uses: actions/upload-artifact@v5
        with:
          name: sample-${{ matrix.os }}-${{ matrix.python }}
          path: sample.png
