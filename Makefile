PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint test-install browser retrain

run: .venv/.app
	$(BIN)/galm serve --open

test: .venv/.dev browser
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy app galm training
	$(BIN)/mypy --command "$$(cat app.py)"

# Installs the wheel, the git URL and the staged Space into fresh environments, so it needs a package index.
test-install: .venv/.dev browser
	$(BIN)/pytest tests/install

browser: .venv/.dev
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null \
	  || { [ "$$(id -u)" = 0 ] && [ -f /etc/debian_version ] && ! grep -qi ubuntu /etc/os-release \
	       && apt-get update -qq && apt-get install -y -qq chromium; } \
	  || $(BIN)/playwright install chromium

# Needs the cities of docs/training.md in the store.
retrain: .venv/.app
	$(BIN)/galm train --city nyc tky ca phoenix sample --preset ga-llm --out runs/ga-llm

.venv/.app: pyproject.toml requirements.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/.dev: .venv/.app
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@
