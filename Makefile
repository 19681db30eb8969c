PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# The lock pins every extra. As a constraint, it installs nothing that was not asked for.
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
HAS_CARD := $(shell command -v nvidia-smi)

.PHONY: install gpu demo test-fast test lint bench lock

install: .venv/.installed

# NVIDIA's libraries are large, so only a machine with a card gets them unasked.
gpu: .venv/.gpu

.venv/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/.gpu: .venv/.installed
	$(INSTALL) '.[gpu]'
	touch $@

$(READY): .venv/.installed $(if $(HAS_CARD),.venv/.gpu)
	$(INSTALL) '.[dev]'
	touch $@

demo: install
	$(BIN)/covey demo

test-fast: $(READY)
	$(PYTEST) tests/unit tests/integration/test_golden.py

test: $(READY)
	$(PYTEST)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	for name in studies study_intervals study_reruns study_validation reruns heart clinical \
		index_paper plsh_paper kmeans_quality shapes privacy_audit side_channels speed load faults; do \
		$(BIN)/python benchmarks/$$name.py || exit; done

lock: $(READY)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --extra gpu --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml
