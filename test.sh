#!/usr/bin/env bash
# Installs cpa and its test tools into .venv, then runs the Rust and Python tests.
set -euo pipefail
cd "$(dirname "$0")"
[ -d .venv ] || python3 -m venv .venv

# Each build leaves a core idle much of the time, so the two run side by side.
cargo fetch --quiet
cargo test --quiet &
.venv/bin/pip install --quiet --editable '.[dev]'
wait $!

.venv/bin/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
