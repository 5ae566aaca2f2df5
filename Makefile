PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
EXTRAS := dask,deepspeed,tensorboard,dev

.PHONY: quickstart test test-oldest install selector neurosat trace graphs

quickstart: $(INSTALLED)
	$(BIN)/varselect quickstart --out runs/quickstart

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# The tests, on the oldest release of each dependency that pyproject.toml allows.
OLDEST := build/oldest
test-oldest:
	$(PYTHON) -m venv $(OLDEST)
	grep -oE '[a-z0-9-]+(\[[a-z]+\])?>=[0-9a-z.]+' pyproject.toml | sed -E 's/(\[.*\])?>=/==/' > $(OLDEST)/pins.txt
	$(OLDEST)/bin/pip install --constraint $(OLDEST)/pins.txt --editable ".[$(EXTRAS)]"
	$(OLDEST)/bin/pytest

install: $(INSTALLED)

KEPT := config.json model.safetensors training.json

# Makes the selector that ships, from nothing.
SHIPPED := varselect/shipped/selector
selector: $(INSTALLED)
	$(BIN)/varselect label data_prep/cuber_first.yaml --out runs/cuber/first_data
	$(BIN)/varselect train recipes/cuber/sft.yaml
	$(BIN)/varselect train recipes/cuber/dpo.yaml
	$(BIN)/varselect label data_prep/cuber.yaml --guide runs/cuber/dpo --out runs/cuber/data
	$(BIN)/varselect train recipes/cuber/refine.yaml
	cp $(addprefix runs/cuber/refined/,$(KEPT)) $(SHIPPED)
	$(MAKE) graphs

# Makes the two networks that ship.
neurosat: $(INSTALLED)
	$(BIN)/varselect train recipes/neurosat/assignments.yaml
	$(BIN)/varselect train recipes/neurosat/votes.yaml
	$(BIN)/varselect train recipes/neurosat/neurounsat.yaml
	cp $(addprefix runs/neurosat/votes/,$(KEPT)) varselect/shipped/neurosat
	cp $(addprefix runs/neurosat/neurounsat/,$(KEPT)) varselect/shipped/neurounsat

# Makes the CDCL-trace model that ships.
trace: $(INSTALLED)
	$(BIN)/varselect train recipes/cdcl_trace/small.yaml
	cp $(addprefix runs/cdcl_trace/small/,$(KEPT) tokenizer.json tokenizer_config.json) varselect/shipped/trace
	$(MAKE) graphs

# Exports the ONNX graphs that ship.
graphs: $(INSTALLED)
	$(BIN)/python scripts/export_graphs.py

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
