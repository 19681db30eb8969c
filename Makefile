PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PIP := $(BIN)/python -m pip install --quiet

.PHONY: install demo test lint bench lock

install: .venv/.installed

.venv/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(PIP) --constraint requirements.lock --editable .
	touch $@

$(READY): .venv/.installed
	$(PIP) --requirement requirements.lock
	touch $@

demo: install
	$(BIN)/covey demo

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	for name in heart clinical index_paper plsh_paper kmeans_quality shapes privacy_audit side_channels speed load faults; do \
		$(BIN)/python benchmarks/$$name.py || exit; done

lock: $(READY)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --extra gpu --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml
