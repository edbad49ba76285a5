.PHONY: bench-serve rig

bench: bench-serve

bench-serve: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.serve $(ARGS)

# Needs root, for network namespaces.
rig: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.site_rig $(ARGS)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.live_logs
