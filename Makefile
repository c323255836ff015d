PYTHON ?= python3
MODEL ?= local:tiny
BIN := .venv/bin

.PHONY: demo test lint release bench

demo: .venv/.local
	$(BIN)/surefoot demo --model "$(MODEL)"

test: .venv/.dev
	$(BIN)/pytest -q -n 3 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/api.py

# Records what later versions have to honour: the public surface, and a journal that this version wrote.
release: .venv/.dev
	$(BIN)/python .ci/api.py --release
	$(BIN)/python -m tests.releases.write

# The peers get an environment of their own, so that none of them is a dependency.
bench: .venv/.dev .venv/peers/.installed
	$(BIN)/python -m benchmarks.peers --peers-python .venv/peers/bin/python
	$(BIN)/python -m benchmarks.other_loops
	$(BIN)/python -m benchmarks.gate_costs

.venv/.local .venv/.dev: .venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

.venv/peers/.installed: benchmarks/peers/requirements.txt | $(BIN)/pip
	$(BIN)/python -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Surefoot needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
