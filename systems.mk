# The memory systems whose installs are slow, or clash with ours: each gets an environment of its own.
#
# SYSTEMS_PYTHON must be 3.12 or newer. For Basic Memory's search by vector its SQLite must be able to load
# extensions, as that of conda-forge, Homebrew, Debian and uv can.
SYSTEMS_PYTHON ?= python3.12

.PHONY: setup-systems test-systems

setup-systems: $(addprefix setup-,basic-memory graphiti hindsight mempalace litellm)
	$(MAKE) setup EXTRAS=mcp

# One of them alone, as in `make setup-hindsight`.
setup-%: .venv-%/.installed ;
.PRECIOUS: .venv-%/.installed

test-systems: setup-systems
	$(BIN)/pytest tests/local_systems tests/recordings -m system -q

.venv-basic-memory/.installed: PACKAGES = 'basic-memory>=0.24,<0.25'
.venv-litellm/.installed: PACKAGES = 'litellm>=1.114,<2'
.venv-graphiti/.installed: PACKAGES = 'graphiti-core>=0.31,<0.32' 'falkordblite>=0.11,<0.12' httpx time-machine \
	onnxruntime tokenizers huggingface_hub
# With dateparser 1.5 Hindsight fails to read some questions' dates, and with tokenizers 1.0 Chroma fails to add.
.venv-hindsight/.installed: PACKAGES = --editable . 'hindsight-api-slim[embedded-db,local-onnx]>=1.2,<1.3' \
	dateparser==1.4.2 sentence-transformers
.venv-mempalace/.installed: PACKAGES = --editable '.[onnx]' 'mempalace>=3.11,<3.12' 'tokenizers<1'

.venv-%/.installed: systems.mk
	test -x $(@D)/bin/python || $(SYSTEMS_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@

# Real model servers, from conda-forge unless they are on PATH, with two small models.
SERVERS ?= .venv-servers
.PHONY: test-ollama test-llama-cpp

test-ollama:
	$(MAKE) setup EXTRAS=$(or $(EXTRAS),onnx)
	$(BIN)/python -m tests.real_servers.install ollama $(SERVERS)
	MEMORYBENCH_TEST_OLLAMA=$(SERVERS) $(BIN)/pytest tests/real_servers -k "not llama_cpp" -q $(ARGS)

test-llama-cpp:
	$(MAKE) setup EXTRAS=$(or $(EXTRAS),onnx)
	$(BIN)/python -m tests.real_servers.install llama.cpp $(SERVERS)
	MEMORYBENCH_TEST_OLLAMA=$(SERVERS) $(BIN)/pytest tests/real_servers/test_llama_cpp.py -q $(ARGS)

# The makers' own SDKs, run against the loopback fakes of their services.
.PHONY: test-sdks

test-sdks:
	test -x .venv-sdks/bin/python || $(PYTHON) -m venv .venv-sdks
	.venv-sdks/bin/python -m pip install --quiet --editable . \
		zep-cloud==4.0.1 supermemory==5.0.1 memobase==0.0.27 mem0ai==2.2.1 mcp==1.30.0
	MEMORYBENCH_TEST_ALL=1 .venv-sdks/bin/python -m pytest tests/hosted -q
