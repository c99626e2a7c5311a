PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
DEMO := LIDHM_HOME=demo/home $(BIN)/lidhm

.PHONY: demo test test-pi lint bench reference

demo: $(VENV)/.installed ## Simulate a donor and an infected sample, calibrate and analyse
	$(DEMO) simulate demo/donor.png --seed 1
	$(DEMO) simulate demo/sample.png --seed 2 --schizonts-pct 2 --mcv-fl 86 --depth-um 1040 --tilt-um-per-mm 4 -2
	$(DEMO) calibrate demo/donor.png
	$(DEMO) analyze demo/sample.png --out demo/report

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)

test-pi: $(VENV)/.installed-test ## As root: the installer in an emulated Pi, and the kiosk under Cage
	PYTHON=$(abspath $(BIN)/python) tests/pi/run.sh

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.installed-bench ## Add PLAIN=path/to/plain.py to time that script too
	$(BIN)/python -m benchmarks $(if $(PLAIN),--plain $(PLAIN)) $(BENCH_ARGS)

reference: $(VENV)/.installed ## Rebuild the count model and the built-in reference from the simulator
	$(BIN)/python -m lidhm.study.reference

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	touch $@

$(VENV)/.installed-test: pyproject.toml tests/requirements-pi.txt | $(BIN)/python
	$(PIP) --editable ".[test,cluster,smear]"
	$(PIP) --no-deps --requirement tests/requirements-pi.txt
	touch $@

$(VENV)/.installed-lint: pyproject.toml | $(BIN)/python
	$(PIP) --editable ".[lint]"
	touch $@

# PyHoloscope's own requirements would put a second OpenCV over ours.
$(VENV)/.installed-bench: pyproject.toml | $(BIN)/python
	$(PIP) --editable ".[bench]"
	$(PIP) --no-deps pyholoscope==1.1.3
	touch $@
