# Any Python 3.9: the one on PATH, else pyenv's, else one that uv has.
PYTHON39 ?= $(shell for python in python3.9 "$$(PYENV_VERSION=3.9 pyenv which python3.9)" \
	"$$(uv python find 3.9)"; do "$$python" -c '' && echo "$$python" && break; done 2>/dev/null)
OLD_HOST := build/old-host

.PHONY: bench-collector test-old-host test-systemd

bench: bench-collector

bench-collector: .venv/.dev
	$(BIN)/python -m benchmarks.collector

# The collector's own wheel, on the oldest Python and libraries that it declares, without NumPy.
test-old-host: .venv/.dev
	@test -n "$(PYTHON39)" || { echo "Install Python 3.9, or set PYTHON39 to one" >&2; exit 2; }
	rm -rf $(OLD_HOST)
	"$(PYTHON39)" -m venv $(OLD_HOST)
	$(BIN)/python -m build --no-isolation --outdir $(OLD_HOST)/dist collectors
	$(OLD_HOST)/bin/pip install --quiet --only-binary=:all: $(OLD_HOST)/dist/*.whl \
		pyzmq==26.4.0 pyroute2==0.9.2 msgpack==1.1.0 pytest pytest-timeout hypothesis
	! $(OLD_HOST)/bin/python -c 'import numpy' 2>/dev/null
	$(OLD_HOST)/bin/pytest -q -p no:cacheprovider tests/collector --ignore tests/collector/test_framing.py

# Runs the units under systemd as PID 1. It needs root, debootstrap, e2fsprogs and qemu-system-x86.
test-systemd: .venv/.dev
	tests/systemd/run.sh build/systemd
