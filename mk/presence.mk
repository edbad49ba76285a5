.PHONY: accuracy-presence

accuracy: accuracy-presence

# About 11 minutes on one core.
accuracy-presence: .venv/.dev
	$(BIN)/python -m benchmarks.presence $(ARGS)
