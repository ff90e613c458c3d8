# Each target installs what it needs into $(VENV). Only Python 3.11 or later is assumed.
PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
MARKS ?= not slow

BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint $(CONSTRAINTS) --editable

.PHONY: demo test test-all test-oldest test-newest test-gpu test-gpu-cu12 lint format docs bench

demo: $(VENV)/has-dmp
	$(BIN)/dmp demo

# Four processes for two cores, since tests that wait leave a core idle.
test: $(VENV)/has-dev
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder -m "$(MARKS)" $(ARGS)

test-all:
	$(MAKE) test MARKS=

test-oldest test-newest test-gpu test-gpu-cu12: test-%: $(VENV)/has-dev
	.ci/check-versions $* $(ARGS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV)/has-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(VENV)/has-dev
	$(BIN)/mkdocs build --strict

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dmp needs Python 3.11 or later: name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-dmp: pyproject.toml $(CONSTRAINTS) | $(BIN)/pip
	$(INSTALL) .
	@touch $@

# One rule for every extra. pyscamp, in `bench`, is built from source and would otherwise look for CUDA.
$(VENV)/has-%: pyproject.toml $(CONSTRAINTS) | $(BIN)/pip
	FORCE_NO_CUDA=1 $(INSTALL) '.[$*]'
	@touch $@
