import contextlib
import socket
from types import SimpleNamespace

import pytest

from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.support import clock
from tests.hosted.fakes.server import KEY
from tests.hosted.helpers import SERVICES, namespace


@pytest.fixture(autouse=True)
def slept(monkeypatch):
    """The waits of a test, none of which takes any time."""
    waits, now = [], [0.0]

    def sleep(seconds):
        waits.append(seconds)
        now[0] += seconds

    monkeypatch.setattr(clock, "sleep", sleep)
    monkeypatch.setattr(clock, "now", lambda: now[0])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return waits


@pytest.fixture
def closing():
    """A function that has its argument closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def dead_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
    return f"http://127.0.0.1:{port}"


@pytest.fixture
def serve(closing, monkeypatch):
    """A function from a service's name to its `fake`, its `adapter`, and `open`, which points one at the other."""

    def start(name):
        adapter, fake_class = SERVICES[name]
        fake = closing(fake_class())
        monkeypatch.setenv(adapter.key_env, KEY)

        def open_provider(space=None, rate_limit=None, **options):
            return closing(
                adapter.using(Runtime(rate_limit=rate_limit))(
                    namespace() if space is None else space, url=fake.url, **options
                )
            )

        return SimpleNamespace(name=name, adapter=adapter, fake=fake, open=open_provider)

    return start
