PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Which tests run, as a pytest mark expression. `make test MARKS=` runs them all.
MARKS ?= not slow

.PHONY: serve test lint

serve: $(VENV)/has-service
	$(BIN)/texcore serve --demo $(ARGS)

test: $(VENV)/has-test
	$(BIN)/python -m pytest -m "$(MARKS)" $(ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("texcore needs Python 3.11 or newer: make PYTHON=python3.13" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-service: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

# The extras `test` and `lint`.
$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --constraint constraints.txt --editable ".[$*]"
	@touch $@ $(VENV)/has-service
