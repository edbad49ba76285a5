INSTALLS := build/installs

.PHONY: test-install test-lowest

# The demo, outside the checkout, from a built wheel and from a git URL.
test-install: .venv/.dev
	rm -rf $(INSTALLS)
	$(BIN)/python -m build --no-isolation --outdir $(INSTALLS)/dist .
	for source in $(CURDIR)/$(INSTALLS)/dist/*.whl git+file://$(CURDIR); do \
		$(PYTHON) -m venv --clear $(INSTALLS)/venv && \
		$(INSTALLS)/venv/bin/pip install --quiet $$source && \
		(cd / && $(CURDIR)/$(INSTALLS)/venv/bin/stirwave demo --seconds 30 --json) \
			| grep -c '"type":"gesture"' || exit 1; \
	done

# Each `NAME>=VERSION` of pyproject.toml becomes `NAME==VERSION`.
test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	grep -oE '"[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' | grep -vE 'hatchling|torch' \
		> build/lowest/pins.txt
	$(call install-torch,build/lowest/bin)
	build/lowest/bin/pip install --quiet --constraint build/lowest/pins.txt '.[train,plot,dev]'
	build/lowest/bin/pytest $(PYTEST_OPTIONS) $(ARGS)
