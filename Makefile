PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
# Each worker starts on its own half of the tests, so that they seldom wait for the same capture.
PYTEST := $(BIN)/pytest --quiet -n logical --dist worksteal
DDRSHELL_JDKS ?= $(CURDIR)/.jdks
JDKS := $(foreach version,8 11 17 21 25 26 27,$(DDRSHELL_JDKS)/$(version)/bin/javac)
# Debian has only Scala 2.11.
SCALAS := $(foreach version,2.12.21 2.13.18,$(DDRSHELL_JDKS)/scala-$(version))
export DDRSHELL_JDKS

.PHONY: demo test test-full test-wide test-applications kernels lint docs jdks early-jdk benchmarks damage

demo: $(INSTALLED)
	$(BIN)/ddrshell sample_dumps/jdk25-zgc/core.zst --echo -f sample_dumps/tour.ddr

test: $(INSTALLED)
	DDRSHELL_TIER=quick $(PYTEST) $(TESTS)

test-full: $(INSTALLED)
	$(PYTEST) $(TESTS)

test-wide: $(INSTALLED)
	DDRSHELL_TIER=wide $(PYTEST) $(TESTS)

test-applications: $(INSTALLED)
	DDRSHELL_TIER=applications $(BIN)/pytest --quiet $(or $(TESTS),tests/applications)

kernels: $(INSTALLED)
	$(BIN)/python -m ddrshell.build_kernels

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m support.reference commands >docs/commands.md
	PYTHONPATH=tests $(BIN)/python -m support.reference records >docs/records.md

benchmarks: $(INSTALLED)
	$(BIN)/python -m benchmarks

damage: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m damage $(DAMAGE)

jdks: $(JDKS) $(SCALAS)

early-jdk: $(DDRSHELL_JDKS)/28/bin/javac

$(DDRSHELL_JDKS)/%/bin/javac:
	micromamba create --yes --quiet --prefix $(DDRSHELL_JDKS)/$* --channel conda-forge openjdk=$*

$(SCALAS): $(DDRSHELL_JDKS)/scala-%:
	micromamba create --yes --quiet --no-deps --prefix $@ --channel conda-forge scala2=$*

# conda-forge has no build of these. 28 is an early build: 'make early-jdk' installs it, and its tests are skipped without.
$(foreach version,26 27 28,$(DDRSHELL_JDKS)/$(version)/bin/javac): $(DDRSHELL_JDKS)/%/bin/javac:
	home=$$(sample_dumps/scenario/debian-jdk $* $(DDRSHELL_JDKS)/debian/$*) && ln -sfn "$$home" $(DDRSHELL_JDKS)/$*

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
