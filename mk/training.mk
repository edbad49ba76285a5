# The folder BVP of the Widar3.0 release. By default it is unpacked from the third-party recordings.
WIDAR_BVP ?= build/widar-bvp
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: models-sen accuracy-sen accuracy-profiles accuracy-profile-networks
.PHONY: accuracy-rendered-profiles bench-widar-tree

bench: bench-widar-tree
models: models-sen
accuracy: accuracy-sen accuracy-profiles accuracy-profile-networks accuracy-rendered-profiles

# About 5 minutes.
models-sen: .venv/.dev
	rm -rf build/sen
	$(ONE_THREAD) $(BIN)/stirwave-train sen --arch published -o build/sen/sen-published-125.onnx
	$(ONE_THREAD) $(BIN)/stirwave-train sen -o build/sen/sen-125.onnx
	$(ONE_THREAD) $(BIN)/stirwave-train sen --window 251 --epochs 10 -o build/sen/sen-251.onnx
	cp build/sen/*.onnx daemon/stirwave/bundled/

accuracy-sen: .venv/.dev
	$(ONE_THREAD) $(BIN)/python -m benchmarks.sen

# Four trainings, about an hour. ARGS="--splits fold=1" runs one.
accuracy-profiles: .venv/.dev | $(WIDAR_BVP)
	$(ONE_THREAD) $(BIN)/python -m benchmarks.projected_profiles $(WIDAR_BVP) --networks default $(ARGS)

# Every network for the same time, about 15 minutes. ARGS="--minutes 7" takes two hours.
accuracy-profile-networks: .venv/.dev | $(WIDAR_BVP)
	$(ONE_THREAD) $(BIN)/python -m benchmarks.projected_profiles $(WIDAR_BVP) --minutes 0.5 $(ARGS)

# Two trainings, about 40 minutes. ARGS="--stances given" runs one.
accuracy-rendered-profiles: .venv/.dev | $(WIDAR_BVP)
	$(ONE_THREAD) $(BIN)/python -m benchmarks.rendered_profiles $(WIDAR_BVP) $(ARGS)

bench-widar-tree: .venv/.dev
	$(ONE_THREAD) $(BIN)/python -m benchmarks.widar_tree

build/widar-bvp: | .venv/.dev
	$(BIN)/python ../shared/tools/unpack_widar_bvp.py $@.part
	mv $@.part $@
