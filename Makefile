PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN = $(VENV)/bin
# Which tests run, as a pytest mark expression. `make test MARKS=` runs them all.
MARKS ?= not slow

# pip is told not to compile every module, which takes longer than all else. Python then keeps those that are used.
unexport PYTHONDONTWRITEBYTECODE
INSTALL = $(BIN)/pip install --no-compile --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: serve test lint

serve: $(VENV)/has-service
	$(BIN)/texcore serve --demo $(ARGS)

test: $(VENV)/has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder -m "$(MARKS)" $(ARGS)

lint: $(VENV)/has-lint node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

node_modules: package.json
	npm install --no-audit --no-fund
	@touch $@

# The file's name holds the version, so an environment that another Python made is built again.
ENVIRONMENT = $(VENV)/has-python-$(PYTHON_VERSION)
IS_RIGHT = -c 'import sys; sys.exit(not sys.version.startswith("$(PYTHON_VERSION)."))' 2>/dev/null

$(ENVIRONMENT):
	@if $(PYTHON) $(IS_RIGHT); then $(PYTHON) -m venv --clear $(VENV); \
	elif command -v uv >/dev/null; then uv venv --clear --seed --python $(PYTHON_VERSION) $(VENV); \
	else echo "texcore needs Python $(PYTHON_VERSION): install it or uv, or run make PYTHON=/path/to/python$(PYTHON_VERSION)" >&2; exit 1; fi
	@touch $@

$(VENV)/has-service: pyproject.toml constraints.txt $(ENVIRONMENT)
	$(INSTALL) .
	@touch $@

# The extras `test` and `lint`.
$(VENV)/has-%: pyproject.toml constraints.txt $(ENVIRONMENT)
	$(INSTALL) ".[$*]"
	@touch $@ $(VENV)/has-service
