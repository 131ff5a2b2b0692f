PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: help run test install lint lock bench wheel

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 10

run: $(READY) ## Start the agent server and print its link; options go in ARGS
	@exec $(BIN)/watchbill up $(ARGS)

test: $(READY) ## Run the tests; pytest's options go in ARGS
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

install: $(READY) ## Build .venv from the lock file

lint: $(READY) ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lock: $(BIN)/uv ## Bring the lock file in line with pyproject.toml
	$(BIN)/uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate -o requirements.txt

bench: $(READY) ## Time watchbill beside its peers; ROWS="turn scan" picks rows
	$(BIN)/python -m bench $(ROWS)

wheel: $(READY) ## Build a wheel in dist/, and do the main job with it installed elsewhere
	$(BIN)/uv build --quiet --wheel --clear
	elsewhere=$$(mktemp -d) && trap 'rm -rf "$$elsewhere"' EXIT && \
		$(BIN)/uv venv --quiet --python $(BIN)/python "$$elsewhere" && \
		$(BIN)/uv pip install --quiet --no-compile-bytecode --python "$$elsewhere" -r requirements.txt && \
		$(BIN)/uv pip install --quiet --python "$$elsewhere" --no-deps dist/*.whl && \
		"$$elsewhere/bin/pytest" -q tests/loop/test_run.py -k "false_claim and openai"

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "watchbill needs Python 3.11 or later: make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(READY): requirements.txt pyproject.toml | $(BIN)/uv
	@echo "Installing watchbill into .venv"
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --require-hashes -r requirements.txt
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps -e .
	@$(BIN)/python -m compileall -q src
	@touch $@
