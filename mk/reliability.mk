FUZZ_TARGETS := $(basename $(notdir $(wildcard fuzz/[a-z]*.py)))
FUZZ_SECONDS ?= 600

.PHONY: fuzz $(FUZZ_TARGETS:%=fuzz-%) soak soak-week soak-live

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: .venv/.fuzz
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m fuzz $* --seconds $(FUZZ_SECONDS)

.venv/.fuzz: .venv/.dev
	$(BIN)/pip install --quiet --editable '.[fuzz]'
	touch $@

soak: soak-week soak-live

soak-week: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.soak_week $(ARGS)

soak-live: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.soak_live $(ARGS)
