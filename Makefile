PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test test-portable

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[test,benchmark]"
	touch $@

run: install
	$(BIN)/python -m nlplab task=toxicity model=bert

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses=2 --dist=loadfile

# The same tests with the start method of Windows and macOS and, as on Windows, file names in Unicode but a locale that
# is not UTF-8.
test-portable: install
	LC_ALL=C.UTF-8 PYTHONUTF8=0 PYTHONIOENCODING=ascii PYTHONPATH="$(CURDIR)/tests/portable" OMP_NUM_THREADS=1 \
		$(BIN)/python -m pytest -q $(or $(ARGS),--numprocesses=2 --dist=loadfile)
