"""Says what the check may cost, before its first call."""

import pytest

from pytest_memorybench.conformance import bound

_SAID = pytest.StashKey[bool]()


# The first hook is too early where this folder is reached through its parent, and the second is not called with -n.
@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session):
    _say_bound(session.config)


def pytest_collection_finish(session):
    _say_bound(session.config)


def _say_bound(config):
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal and _SAID not in config.stash:
        config.stash[_SAID] = True
        terminal.write_line(bound("conformance, for each provider"))
