PYTHON ?= python3
BIN := .venv/bin
# Many tests wait on real-time streams, so more workers than cores still help.
PYTEST_OPTIONS := -n 4 --dist loadfile --no-loadscope-reorder
TORCH := torch==2.13.0
# PyPI's Linux build of PyTorch brings gigabytes of CUDA libraries that nothing here needs. The
# CPU build comes from pip's own sources if they have it, and else from its makers' index.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
install-torch = $(1)/pip install --quiet '$(TORCH)+cpu' 2>/dev/null \
	|| $(1)/pip install --quiet --index-url $(TORCH_INDEX) '$(TORCH)'

.PHONY: demo test lint models accuracy bench

demo: .venv/.runtime
	$(BIN)/stirwave demo $(ARGS)

test: .venv/.dev
	$(BIN)/pytest $(PYTEST_OPTIONS) $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.runtime: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q collectors daemon models
	touch $@

.venv/.dev: .venv/.runtime
	$(call install-torch,$(BIN))
	$(BIN)/pip install --quiet --editable '.[train,plot,dev]'
	touch $@

# The long jobs, one file a subject. Each adds its part to `models`, `accuracy` or `bench`.
include $(wildcard mk/*.mk)
