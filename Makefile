BIN := .venv/bin

.PHONY: setup demo test lint bench

setup:
	@bash bootstrap.sh

demo: setup
	$(BIN)/rffi demo

test: setup
	$(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python benchmarks/run.py
