PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DEV_READY := .venv/.dev-ready

.PHONY: run test lint bench soak openapi lock

# The demo, or `make run WORKSPACE=~/code`.
run: $(READY)
	@if [ -n "$$WORKSPACE" ]; then PICKUP_ROOT="$$WORKSPACE" exec $(BIN)/pickup serve; \
	else exec $(BIN)/pickup serve --demo; fi

test: $(DEV_READY)
	$(BIN)/pytest -n 2

lint: $(DEV_READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(READY)
	$(BIN)/python -m bench.limits
	$(BIN)/python -m bench.speed

soak: $(READY)
	$(BIN)/python -m bench.soak

openapi: $(READY)
	$(BIN)/python -m service.api.spec > openapi.yaml

# Needs uv.
lock:
	uv pip compile -q --universal --no-header --python-version 3.11 --extra postgres pyproject.toml -o requirements/run.txt
	uv pip compile -q --universal --no-header --no-annotate --python-version 3.11 --all-extras pyproject.toml \
		-c requirements/run.txt -o requirements/dev.txt

$(READY): pyproject.toml requirements/run.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements/run.txt -e .
	touch $@

$(DEV_READY): $(READY) requirements/dev.txt
	$(BIN)/pip install -q -r requirements/dev.txt
	touch $@
