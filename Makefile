PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-all lint browser bench tables screenshots

run: .venv/installed
	$(BIN)/dabias serve

test: .venv/developing
	$(PYTEST) -m "not slow and not browser"

# After the quick tests, which make runs only once for `make test test-all`.
test-all: test browser
	$(PYTEST) -m "slow or browser"

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/developing browser
	$(BIN)/pip install -e ".[bench]"
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.methods
	$(BIN)/python -m benchmarks.dashboard
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.controls
	$(BIN)/python -m benchmarks.classroom

tables: .venv/installed
	$(BIN)/python -m benchmarks.tables
	$(BIN)/python -m benchmarks.modern

screenshots: .venv/developing browser
	$(BIN)/python -m benchmarks.screenshots

# A Chromium on PATH will do. Otherwise root takes Debian's, and anyone else Playwright's.
browser: .venv/developing
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
	|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium; } \
	|| $(BIN)/playwright install chromium

$(BIN)/pip: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: $(BIN)/pip requirements.txt pyproject.toml
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

.venv/developing: .venv/installed
	$(BIN)/pip install -r requirements.txt -e ".[dev]"
	touch $@
