VERSION := $(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed
EXTRAS := dask,deepspeed,tensorboard,dev

.PHONY: quickstart test install venv gpu-check selector neurosat trace graphs

quickstart: $(INSTALLED)
	$(BIN)/varselect quickstart --out runs/quickstart

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile

install: $(INSTALLED)

# It installs nothing, so that a stock GPU image can run it with its own Python and PyTorch.
gpu-check:
	PYTHONPATH=.:$$PYTHONPATH $(or $(PYTHON),$(wildcard $(BIN)/python),python3) benchmarks/gpu_check.py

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

$(INSTALLED): .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/pip install --disable-pip-version-check --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@

# The interpreter that a command starts, if it is of our version. uv fetches one that it lacks.
ours = $(shell $(1) -c 'import sys; sys.version.startswith("$(VERSION).") and print(sys._base_executable)' 2>/dev/null)
INTERPRETER = $(or \
	$(if $(PYTHON),$(call ours,$(PYTHON))), \
	$(call ours,python$(VERSION)), \
	$(call ours,python3), \
	$(call ours,uv run --no-project --python $(VERSION) python), \
	$(error varselect needs Python $(VERSION). Install it or uv, or name it with PYTHON=PATH))

venv: .venv/pyvenv.cfg

# A .venv of another Python is replaced.
ifeq ($(call ours,$(BIN)/python),)
.PHONY: .venv/pyvenv.cfg
endif
.venv/pyvenv.cfg:
	"$(INTERPRETER)" -m venv --clear .venv
