# The memory systems whose installs are slow, or clash with ours: each gets an environment of its own.
#
# SYSTEMS_PYTHON must be 3.12 or newer. For Basic Memory's search by vector its SQLite must be able to load
# extensions, as that of conda-forge, Homebrew, Debian and uv can.
SYSTEMS_PYTHON ?= python3.12

.PHONY: setup-systems test-systems

setup-systems: .venv-basic-memory/.installed .venv-graphiti/.installed
	$(MAKE) setup EXTRAS=mcp

test-systems: setup-systems
	$(BIN)/pytest tests/local_systems -m system -q

.venv-basic-memory/.installed: PACKAGES = 'basic-memory>=0.24,<0.25'
.venv-graphiti/.installed: PACKAGES = 'graphiti-core>=0.31,<0.32' 'falkordblite>=0.11,<0.12' httpx \
	onnxruntime tokenizers huggingface_hub

.venv-%/.installed: systems.mk
	test -x $(@D)/bin/python || $(SYSTEMS_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@

# The makers' own SDKs, run against the loopback fakes of their services.
.PHONY: test-sdks

test-sdks:
	test -x .venv-sdks/bin/python || $(PYTHON) -m venv .venv-sdks
	.venv-sdks/bin/python -m pip install --quiet --editable . \
		zep-cloud==4.0.1 supermemory==5.0.1 memobase==0.0.27 mem0ai==2.2.1 mcp==1.30.0
	MEMORYBENCH_TEST_ALL=1 .venv-sdks/bin/python -m pytest tests/hosted -q
