PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench emulate soak

demo: .venv/.run .venv/.kernels
	$(BIN)/twlive demo

test: .venv/.dev .venv/.kernels
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev .venv/.kernels
	$(BIN)/python -m tools.benchmarks.frame

# Slow checks, outside CI: ARM and systemd under emulation (as root), and a 200,000-frame soak.
emulate: .venv/.dev
	tools/checks/emulate.sh

soak: .venv/.dev
	$(BIN)/python -m tools.checks.soak

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[train,mqtt]'
	touch $@

# numba renews a cached kernel when its own file changes, but not when something that it uses does.
.venv/.kernels: $(shell grep -rl --include='*.py' '^@.*kernel' twlive) | .venv/.run
	find twlive -name '*.nb[ic]' -delete
	touch $@

.venv/.dev: .venv/.run
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
