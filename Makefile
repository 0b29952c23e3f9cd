PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: run test test-quick lint

run: .venv/.run
	$(BIN)/python run.py shaping=potential env=minigrid

# The tests start many processes, each of which would compile the source where Python writes no bytecode.
test: lint
	$(BIN)/python -m compileall -q shaping agents experiments
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# The library, the learners and the stored formats, without the tests that train for long or start processes.
test-quick: .venv/.test
	$(BIN)/pytest --numprocesses 2 --dist worksteal --exitfirst -m "not slow"

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.run: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.test: .venv/.run
	$(INSTALL) --editable '.[dev]'
	touch $@
