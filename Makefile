PYTHON ?= $(shell command -v python3.15 || echo python3)
BIN := .venv/bin
OWN_TARGET := slow install k8s browser uipath_clients faults
OF_SERVICES := access activity items jobs system tenancy triggers

.PHONY: help demo test test-slow test-install test-k8s test-browser test-clients test-oldest
.PHONY: test-faults faults lint format bench pins

help: ## List these targets
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 16

demo: .venv/.product ## Run the invoice example from start to end
	@$(BIN)/python examples/demo.py

test: .venv/.tools ## Run the tests, on private PostgreSQL and RabbitMQ servers
	$(BIN)/pytest $(addprefix --ignore tests/,$(OWN_TARGET))

test-slow: .venv/.tools ## Run the tests that stop servers and replicas
	$(BIN)/pytest tests/slow

test-install: .venv/.tools ## Run the example from a wheel, from a git URL and with make demo
	$(BIN)/pytest tests/install

test-k8s: .venv/.tools ## Test the manifests and the Kubernetes runner on a real API server
	$(BIN)/pytest tests/k8s

test-browser: .venv/.tools ## Test the console in the chromium on PATH
	$(BIN)/pytest tests/browser

test-clients: .venv/.tools ## Test UiPath's own Python and Node clients against Workyard
	$(BIN)/pytest tests/uipath_clients

test-oldest: .venv/.tools ## Run the services' tests on PostgreSQL 15 and RabbitMQ 3.10
	$(BIN)/pytest --oldest-servers $(addprefix tests/,$(OF_SERVICES))

test-faults: .venv/.tools ## Make a short fault run, and show that its checker can fail
	$(BIN)/pytest tests/faults

faults: .venv/.tools ## Make the long fault run
	$(BIN)/python -m tests.faults --seeds 1 2 3 4 5

lint: .venv/.tools ## Check style, types and the boundaries between services
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/.tools ## Fix what the linter can fix
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv/.tools ## Measure Workyard beside PgQueuer and Celery; ROWS=bulk for the headline
	$(BIN)/python -m benchmarks.compare $(ROWS)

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
