BIN := .venv/bin

.PHONY: setup tools demo test lint bench

setup:
	@bash bootstrap.sh

tools:
	@bash tests/get-tools.sh

demo: setup
	$(BIN)/rffi demo

test: setup tools
	$(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python benchmarks/run.py
