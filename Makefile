PYTHON ?= python3
BIN := .venv/bin
OLDEST ?= .venv-oldest

.PHONY: install run test test-oldest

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

# The same tests on the oldest transformers that pyproject.toml allows. Every Python process of this environment has
# the start method of Windows and macOS and, as on Windows, file names in Unicode but a locale that is not UTF-8.
test-oldest: $(OLDEST)/installed
	LC_ALL=C.UTF-8 PYTHONUTF8=0 PYTHONIOENCODING=ascii PYTHONPATH="$(CURDIR)" OMP_NUM_THREADS=1 \
		$(OLDEST)/bin/python -m pytest -q $(or $(ARGS),--numprocesses=2 --dist=loadfile)

$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet ".[test]" "$$(grep -o 'transformers>=[0-9.]*' $< | head -1 | tr '>' =)"
	echo "import locale, multiprocessing as m; locale.setlocale(locale.LC_CTYPE, 'C'); m.set_start_method('spawn', True)" \
		> "$$($(OLDEST)/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/oldest.pth"
	touch $@
