PYTHON ?= python3
BIN := .venv/bin
TEST_MODELS := HuggingFaceTB/SmolLM2-135M-Instruct HuggingFaceTB/SmolLM2-360M-Instruct

.PHONY: setup serve test test-ray test-rest lint pin

setup: .venv/.models

serve: setup
	$(BIN)/veroic serve $(ARGS)

# The tests on Ray mostly wait, so they run beside the others.
test: setup
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(MAKE) --jobs=2 --keep-going --output-sync test-ray test-rest
endif

test-ray:
	$(BIN)/pytest -m ray

test-rest:
	$(BIN)/pytest -m 'not ray'

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the pinned set, for the tests and the image: what .venv holds, as far as vLLM allows it.
pin:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
	$(BIN)/uv pip compile pyproject.toml --all-extras --quiet --no-header --no-annotate \
		--python-version 3.11 --python-platform x86_64-manylinux_2_39 --output-file constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/.models: .venv/.installed
	for model in $(TEST_MODELS); do \
		$(BIN)/hf download $$model --include '*.json' --include '*.txt' --include model.safetensors || exit; \
	done
	touch $@
