name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  platform:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the base from wheels alone
        run: python -m pip install --only-binary ':all:' .
      - name: Run the main jobs
        working-directory: ${{ runner.temp }}
        run: python "$GITHUB_WORKSPACE/.ci/main_jobs.py"
      - name: Install the tests' dependencies
        run: |
          python -m pip install uv
          uv pip install --system --torch-backend cpu -e '.[dev]'
      - name: Run the quick tests
        run: pytest -m "not slow"
      - name: Hold every model to the output stored on x86
        run: pytest tests/models/test_stored_outputs.py

  lowest:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install uv
      - run: .ci/lowest
