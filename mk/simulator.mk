.PHONY: bench-simulator

bench: bench-simulator

bench-simulator: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.simulator
