.PHONY: bench-outputs

bench: bench-outputs

bench-outputs: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.outputs $(ARGS)
