PYTHON ?= $(shell command -v python3.15 || echo python3)
BIN := .venv/bin
OWN_TARGET := slow install k8s browser uipath_clients faults

.PHONY: help demo test test-slow test-install lint format bench pins

help: ## List these targets
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 14

demo: .venv/.product ## Run the invoice example from start to end
	@$(BIN)/python examples/demo.py

test: .venv/.tools ## Run the tests, on private PostgreSQL and RabbitMQ servers
	$(BIN)/pytest $(addprefix --ignore tests/,$(OWN_TARGET))

test-slow: .venv/.tools ## Run the tests that stop servers and replicas
	$(BIN)/pytest tests/slow

test-install: .venv/.tools ## Run the example from a wheel, from a git URL and with make demo
	$(BIN)/pytest tests/install

lint: .venv/.tools ## Check style, types and the boundaries between services
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/.tools ## Fix what the linter can fix
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv/.tools ## Measure Workyard beside PgQueuer
	$(BIN)/python -m benchmarks.compare

pins: ## Move constraints.txt to the latest release of every library
	rm -rf .venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable . --group dev
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/.product: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Workyard needs Python 3.15: run make PYTHON=/path/to/python3.15")'
	@echo "Installing Workyard into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.tools: .venv/.product
	@echo "Installing the development tools"
	@$(BIN)/pip install --quiet --constraint constraints.txt --group dev
	@touch $@
