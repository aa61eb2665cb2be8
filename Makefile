PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Each worker keeps to one core.
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=auto --dist=worksteal
# The package as users get it. mypy and import-linter cannot see through the folder mapping in pyproject.toml.
WHEEL := $(CURDIR)/build/installed

OLDEST := $(CURDIR)/build/oldest

.PHONY: run test acceptance oldest lint wheel-run perf

run: .venv/installed
	$(BIN)/servobench run

test: .venv/installed-dev
	$(PYTEST)

acceptance: .venv/installed-dev
	$(PYTEST) -m 'acceptance and not alone'
	$(BIN)/python -m pytest -m alone
	$(MAKE) oldest

# The default run and the quick tests, with each dependency at the lower bound that pyproject.toml gives it.
oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -nE 's/.*"([A-Za-z0-9_-]+)>=([0-9.]+)[",;].*/\1==\2/p' pyproject.toml > $(OLDEST)/pins.txt
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/pins.txt --editable '.[dev]'
	$(OLDEST)/bin/servobench run --records $(OLDEST)/records
	$(subst $(BIN),$(OLDEST)/bin,$(PYTEST))

perf: .venv/installed-perf
	$(BIN)/python -m perf

lint: .venv/installed-dev $(WHEEL)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd $(WHEEL)/lib/python*/site-packages && \
	  $(CURDIR)/$(BIN)/mypy --config-file $(CURDIR)/pyproject.toml --cache-dir $(CURDIR)/.mypy_cache \
	    --python-executable $(CURDIR)/$(BIN)/python bench pytest_servobench sim_plants && \
	  $(CURDIR)/$(BIN)/lint-imports --no-cache --no-logo $(CURDIR)/pyproject.toml

wheel-run: $(WHEEL)
	folder=$$(mktemp -d) && cd $$folder && $(WHEEL)/bin/servobench run && rm -r $$folder

# An environment with the wheel in it, which borrows the dependencies of .venv.
.PHONY: $(WHEEL)
$(WHEEL): .venv/installed
	rm -rf build
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir build/dist .
	$(BIN)/python -m venv --without-pip $(WHEEL)
	$(BIN)/python -m pip --python $(WHEEL)/bin/python install --quiet --no-deps build/dist/*.whl
	echo $(CURDIR)/.venv/lib/python*/site-packages > $$(echo $(WHEEL)/lib/python*/site-packages)/dependencies.pth

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) --editable '.[$*]'
	touch $@ .venv/installed
