import importlib.util
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every process that a test starts and then interrupts.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

_REAL_DATA = Path(os.environ["MEMORYBENCH_DATA"]).absolute() if os.environ.get("MEMORYBENCH_DATA") else None


def _lacking(what, expected=True):
    """CI sets MEMORYBENCH_TEST_ALL, so that a test which cannot run is a failure there."""
    if expected and os.environ.get("MEMORYBENCH_TEST_ALL"):
        pytest.fail(f"needs {what}", pytrace=False)
    pytest.skip(f"needs {what}")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for module in marker.args:
            if importlib.util.find_spec(module) is None:
                _lacking(f"the package {module}")


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    """No test sees the user's caches or keys."""
    home = tmp_path_factory.mktemp("memorybench")
    monkeypatch.setenv("MEMORYBENCH_DATA", str(home / "data"))
    monkeypatch.setenv("MEMORYBENCH_CACHE", str(home / "cache"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def real_data():
    """A function from a path under MEMORYBENCH_DATA, such as "locomo/locomo10.json", to that file."""

    def find(relative):
        if _REAL_DATA is None or not (_REAL_DATA / relative).exists():
            # Where CI downloads its data, it names the folder that it can have: the excerpts are published nowhere.
            expected = relative.startswith(os.environ.get("MEMORYBENCH_TEST_DATA", ""))
            _lacking(f"{relative} under MEMORYBENCH_DATA", expected)
        return _REAL_DATA / relative

    return find


@pytest.fixture
def project(tmp_path):
    """See tests/support.py. Its path has a space, as users' paths do."""
    from tests.support import Project

    return Project(tmp_path / "my project")


@pytest.fixture(params=[(), ("-n", "2")], ids=["serial", "n2"])
def workers(request):
    """pytest's arguments for a serial run, and for a distributed one."""
    return request.param
