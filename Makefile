PYTHON ?= python3
BIN := .venv/bin
# The tests build C programs, drive a browser, run a broker and a proxy, and check the units.
TEST_PACKAGES := gcc libc6-dev libzmq3-dev chromium mosquitto nginx openssl systemd

.PHONY: demo test quick packages kernels lint score bench emulate soak installs

demo: .venv/.run
	$(BIN)/twlive demo

test: packages kernels
	$(BIN)/pytest --numprocesses auto --dist loadfile

quick: packages kernels
	$(BIN)/pytest --numprocesses auto --dist loadfile -m 'not slow'

packages:
	@tools/system_packages.sh $(TEST_PACKAGES)

# Compiled once beforehand, and not by each of the tests' processes against its deadline.
kernels: .venv/.dev
	$(BIN)/python -m twlive.api.precompile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# How right the answers are. ARGS="--help" shows how to choose trials, and to store their figures.
score: .venv/.dev
	$(BIN)/python -m tools.score.main $(ARGS)

bench: .venv/.dev
	$(BIN)/python -m tools.benchmarks.frame
	$(BIN)/python -m tools.benchmarks.ways_in

# Slow checks, outside CI: ARM and systemd under emulation (as root), a 200,000-frame soak, and
# twlive as pip installs it from a wheel, from a git URL, and with the oldest dependencies allowed.
emulate: .venv/.dev
	tools/checks/emulate.sh

soak: .venv/.dev
	$(BIN)/python -m tools.checks.soak

installs: .venv/.dev
	$(BIN)/python -m tools.checks.installs

.venv/.run: pyproject.toml
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || tools/system_packages.sh python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[train,mqtt]'
	touch $@

.venv/.dev: .venv/.run
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
