PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

# The models' matrices are small, and the tests use every core already.
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1

.PHONY: book test lab workshop lint clean

book: $(READY) _build/.current
	$(BIN)/jupyter-book build --warningiserror --keep-going .

# The browser and workshop tests examine the built site.
test: book
	$(BIN)/pytest --numprocesses auto

lab: $(READY)
	$(BIN)/jupyter lab notebooks

workshop: book
	$(BIN)/python workshop/make_zip.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf _build dist

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("Python 3.14 or later is needed: make PYTHON=/path/to/it")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt
	touch $@

# Jupyter Book reruns a chapter only when its cells change, so start afresh when what they call does.
_build/.current: $(READY) $(wildcard eyelab/*.py eyelab/*/*.py eyelab/*/*/*.py data/*.csv data/*.xlsx)
	rm -rf _build
	mkdir _build
	touch $@
