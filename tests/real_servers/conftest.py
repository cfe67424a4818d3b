import os
from pathlib import Path

import pytest

from tests.engine.conftest import here  # noqa: F401
from tests.real_servers.servers import serving_ollama


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "installed" in getattr(item, "fixturenames", ()):
            item.add_marker("system")


@pytest.fixture(scope="session")
def installed():
    """The folder that `install.py` has filled. `make test-ollama` and `make test-llama-cpp` name it."""
    if not os.environ.get("MEMORYBENCH_TEST_OLLAMA"):
        pytest.skip("run by `make test-ollama` or `make test-llama-cpp`")
    return Path(os.environ["MEMORYBENCH_TEST_OLLAMA"]).absolute()


@pytest.fixture(scope="session")
def ollama(installed):
    with serving_ollama(installed) as server:
        yield server
