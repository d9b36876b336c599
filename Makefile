PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest lint

demo: .venv/installed
	$(BIN)/hf-symbolic demo

test: .venv/installed
	$(BIN)/pytest -n 2 -q

# The models under the oldest transformers that pyproject.toml allows.
test-oldest: .venv/installed
	$(BIN)/pip install --quiet --no-deps --upgrade --target .peers/oldest transformers==5.24.0
	PYTHONPATH=.peers/oldest $(BIN)/pytest -n 2 -q tests/models/test_models.py tests/models/test_decoding.py tests/models/test_loading.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@
