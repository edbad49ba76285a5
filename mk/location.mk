.PHONY: models-location accuracy-location accuracy-location-widths bench-location

models: models-location
accuracy: accuracy-location accuracy-location-widths
bench: bench-location

models-location: .venv/.dev
	$(BIN)/stirwave simulate build/location-demo --dataset location --people 3 --repetitions 10 --force
	$(BIN)/stirwave-train locate build/location-demo --no-phase -o build/location-demo.onnx
	cp build/location-demo.onnx daemon/stirwave/bundled/

accuracy-location: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.location_lab $(ARGS)
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.location_streams

accuracy-location-widths: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.location_widths

bench-location: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.location_speed
