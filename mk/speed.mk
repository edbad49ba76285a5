SPEED_BENCHMARKS := $(addprefix bench-,replay decode stages scaling)

.PHONY: $(SPEED_BENCHMARKS)

bench: $(SPEED_BENCHMARKS)

$(SPEED_BENCHMARKS): bench-%: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.$*
