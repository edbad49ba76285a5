.PHONY: models-gestures accuracy-gestures accuracy-gestures-hour

models: models-gestures
accuracy: accuracy-gestures accuracy-gestures-hour

models-gestures: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m stirwave_models.gesture.demo \
		daemon/stirwave/bundled/gesture-demo.onnx

# About 45 minutes on one core. ARGS="--parts test" takes three.
accuracy-gestures: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.gestures_recorded $(ARGS)

accuracy-gestures-hour: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.gestures_hour
