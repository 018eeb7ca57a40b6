# Needs only Python 3.11+, make and git. Everything else is installed inside the checkout.
PYTHON ?= python3
UV_VERSION := 0.13.15

UV := .tools/uv/bin/uv
BIN := .venv/bin
READY := .venv/.synced
ISOLATED := $(BIN)/python scripts/isolated.py

PYTEST := $(ISOLATED) $(BIN)/pytest --numprocesses auto
ON_POSTGRES := tests/store tests/kernel/test_group_commit.py tests/server/api tests/subjects

.PHONY: demo test test-all programs test-postgres test-long test-installs soak lint format docs bench wheel

demo: $(READY)
	$(BIN)/intentd demo

test: $(READY)
	$(PYTEST) -m "not programs and not registry and not long"

# The real clients have the cores to themselves, since some of their tests have time limits.
test-all: test programs
	$(PYTEST) -m programs
	$(MAKE) test-postgres test-long test-installs

programs: $(READY)
	scripts/install-test-programs

test-postgres: programs
	$(PYTEST) --postgres $(ON_POSTGRES)

test-long: $(READY)
	$(PYTEST) -m "long and not programs and not registry"

test-installs: $(READY)
	$(BIN)/pytest -m registry

soak: $(READY)
	$(ISOLATED) $(BIN)/pytest tests/proof --soak

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(READY)
	$(BIN)/python scripts/generate_docs.py

bench: $(READY)
	scripts/install-test-programs bench
	$(ISOLATED) $(BIN)/python -m bench $(ONLY)

wheel: $(UV)
	$(UV) build --wheel

$(READY): pyproject.toml uv.lock $(UV)
	$(UV) sync --locked --all-extras --no-python-downloads --compile-bytecode --python $(PYTHON)
	touch $@

$(UV):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("intentd needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet uv==$(UV_VERSION)
