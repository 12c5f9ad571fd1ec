# TensorFlow has no build for Python 3.15 yet.
PYTHON_VERSION := $(shell cat $(dir $(MAKEFILE_LIST)).python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
LOCK := requirements.lock
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python .venv --constraints $(LOCK)
BUILD := $(INSTALL) --no-build-isolation --reinstall-package von_tf --editable .
DEMO ?= runs/demo

.PHONY: install install-cuda test test-versions lint lock demo

install: .venv/installed

# The op is built against the TensorFlow that will load it, which also saves a second download.
.venv/installed: pyproject.toml $(LOCK) setup.py $(wildcard custom_ops/*)
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet -c $(LOCK) uv; }
	$(INSTALL) --requirements pyproject.toml 'setuptools>=77'
	$(BUILD)
	touch $@

install-cuda: .venv/installed
	$(INSTALL) --requirements pyproject.toml --extra cuda
	$(BUILD)

.venv/dev-installed: .venv/installed
	$(INSTALL) --requirements pyproject.toml --extra dev --extra video
	touch $@

test: .venv/dev-installed
	$(BIN)/python -m pytest -q --numprocesses=2 --dist=loadfile

test-versions: .venv/installed
	.ci/versions $(PYTHON)

# Keeps the pins that still fit pyproject.toml. UPGRADE=--upgrade moves them all to the newest.
lock:
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --no-annotate \
		--python-version=$(PYTHON_VERSION) --custom-compile-command='make lock' \
		--output-file=$(LOCK) $(UPGRADE)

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
