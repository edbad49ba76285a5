# The newest Python that ONNX Runtime has wheels for.
PYTHON_VERSION := $(strip $(file < .python-version))
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
# Many tests wait on real-time streams, so more workers than cores still help.
PYTEST_OPTIONS := -n 4 --dist loadfile --no-loadscope-reorder
TORCH := torch==2.16.0
# PyPI's Linux build of PyTorch brings gigabytes of CUDA libraries that nothing here needs, so it
# is taken only where the makers' index of CPU builds is out of reach.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
install-torch = $(1)/pip install --quiet --index-url $(TORCH_INDEX) '$(TORCH)' 2>/dev/null \
	|| $(1)/pip install --quiet '$(TORCH)'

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

.venv/.python: .python-version
	@$(PYTHON) --version | grep -qF 'Python $(PYTHON_VERSION).' \
		|| { echo "Install Python $(PYTHON_VERSION), or set PYTHON to its path" >&2; exit 2; }
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/.runtime: .venv/.python pyproject.toml
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q collectors daemon models
	touch $@

.venv/.dev: .venv/.runtime
	$(call install-torch,$(BIN))
	$(BIN)/pip install --quiet --editable '.[train,plot,dev]'
	touch $@

# The long jobs, one file a subject. Each adds its part to `models`, `accuracy` or `bench`.
include $(wildcard mk/*.mk)
