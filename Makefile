PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python .venv
DEMO ?= runs/demo

.PHONY: install test lint demo

install: .venv/installed

# The op is built against the TensorFlow that will load it, which also saves a second download.
.venv/installed: pyproject.toml setup.py $(wildcard custom_ops/*)
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(INSTALL) --requirements pyproject.toml 'setuptools>=77'
	$(INSTALL) --no-build-isolation --reinstall-package von_tf --editable .
	touch $@

.venv/dev-installed: .venv/installed
	$(INSTALL) --requirements pyproject.toml --all-extras
	touch $@

test: .venv/dev-installed
	$(BIN)/python -m pytest -q --numprocesses=2 --dist=loadfile

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: install
	$(BIN)/python -m von_tf.train --flagfile=configs/von_small.flags --run_dir=$(DEMO) --minutes=8
	$(BIN)/python -m von_tf.generate samples --model=$(DEMO) --out=$(DEMO)/gallery
	$(BIN)/python -m von_tf.generate turntable --model=$(DEMO) --out=$(DEMO)/gallery
	@echo "Open $(DEMO)/gallery/samples.png and $(DEMO)/gallery/turntable.gif"
