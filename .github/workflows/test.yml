name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: rustup toolchain install 1.100 --profile minimal --no-self-update
      - run: cargo test
      - run: pip install --editable ".[dev]"
      - run: pytest --numprocesses auto --dist worksteal
        env:
          PYTHONUTF8: "1" # the tests read their own files without naming an encoding

  platforms:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install uv && .ci/resolve_platforms
