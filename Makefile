PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick kernels lint bench emulate soak installs

demo: .venv/.run
	$(BIN)/twlive demo

test: kernels
	$(BIN)/pytest --numprocesses auto --dist loadfile

quick: kernels
	$(BIN)/pytest --numprocesses auto --dist loadfile -m 'not slow'

# Compiled once beforehand, and not by each of the tests' processes against its deadline.
kernels: .venv/.dev
	$(BIN)/python -c 'import twlive; next(iter(twlive.process("sim")))'

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m tools.benchmarks.frame

# Slow checks, outside CI: ARM and systemd under emulation (as root), a 200,000-frame soak, and
# twlive as pip installs it from a wheel, from a git URL, and with the oldest dependencies allowed.
emulate: .venv/.dev
	tools/checks/emulate.sh

soak: .venv/.dev
	$(BIN)/python -m tools.checks.soak

installs: .venv/.dev
	$(BIN)/python -m tools.checks.installs

.venv/.run: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[train,mqtt]'
	touch $@

.venv/.dev: .venv/.run
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
