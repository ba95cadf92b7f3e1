# Needs only Python 3.11 or later. Each target installs what it needs in .venv, at the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock
COMPILED_TESTS := $(addprefix tests/,core/compiled detection delivery/test_late_readings.py delivery/test_pauses.py \
	formats pipeline/engine treatment)

.PHONY: demo test test-bounds lint broker benchmarks docs lock

demo: .venv/product
	$(BIN)/streamguard demo --report build/demo

# The tests call the command in their own process, where the idle threads of OpenBLAS would spin.
test test-bounds: export OPENBLAS_NUM_THREADS = 1

# Compiling first spares each test worker from doing the same. Many tests wait for servers, so three share two cores.
test: .venv/tools
	$(BIN)/streamguard compile
	$(BIN)/pytest -n 3 --dist loadfile -ra $(TESTS)

# Compiled code checks no bounds. These tests put it through its paces in a build that does.
test-bounds: export NUMBA_BOUNDSCHECK = 1
test-bounds: .venv/tools
	$(BIN)/streamguard compile
	$(BIN)/pytest -n 2 --dist loadfile -ra -k "not river" $(COMPILED_TESTS)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

broker: .venv/product
	$(BIN)/python -m tools.broker

benchmarks: .venv/tools
	$(BIN)/python -m benchmarks

docs: .venv/product
	$(BIN)/python -m tools.settings_page > docs/settings.md

lock: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" pyproject.toml --output-file requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing streamguard in .venv"
	$(INSTALL) --editable .
	@touch $@

.venv/tools: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing streamguard and its development tools in .venv"
	$(INSTALL) --editable ".[fast,dev]"
	@touch $@ .venv/product
