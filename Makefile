# Every target sets up what it needs: uv in .tools, and Python and the packages in .venv.
PYTHON ?= python3
WORKERS ?= 4
BIN := .venv/bin
unexport PYTHONDONTWRITEBYTECODE
COMPILE := $(PYTHON) scripts/bootstrap.py uv pip compile --quiet --universal --no-header --no-annotate \
	--python-version 3.15

.PHONY: help setup demo test test-all lint lock chaos bench

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1	/p' Makefile

setup: ## Install Autopilot in .venv
	@$(PYTHON) scripts/bootstrap.py

demo: setup ## Watch the service catch a cheat, and mend a small project
	@$(BIN)/python -m scripts.install_programs service
	@$(BIN)/python -m demo

test: setup ## Run the tests; ARGS go to pytest
	@$(BIN)/python -m scripts.install_programs tests
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder -ra $(ARGS)

test-all: setup ## Run the tests that `make test` leaves out: the slowest, and those that need Go, Rust or an agent
	@$(BIN)/python -m scripts.install_programs toolchains
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder -m slow $(ARGS)

lint: setup ## Check style, types and imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m scripts.biome check --error-on-warnings app

lock: ## Pin the dependencies; ARGS=--upgrade moves the pins
	$(COMPILE) pyproject.toml --group dev -o requirements.txt $(ARGS)
	$(COMPILE) --group bench -c requirements.txt -o requirements-bench.txt $(ARGS)

chaos: setup ## Kill parts of the service under load; ARGS=--quick takes a minute
	@$(BIN)/python -m scripts.install_programs servers
	$(BIN)/python -m tests.chaos $(ARGS)

bench: setup ## Run the benchmarks
	@$(PYTHON) scripts/bootstrap.py uv pip install --quiet --python $(BIN)/python -r requirements-bench.txt
	@$(BIN)/python -m scripts.install_programs servers
	$(BIN)/python -m tests.benchmarks $(ARGS)
