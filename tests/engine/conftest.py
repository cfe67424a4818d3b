import sys

import pytest


@pytest.fixture
def here(project, monkeypatch):
    """The scratch project as the working folder, for runs in this process."""
    monkeypatch.chdir(project.root)
    # Other tests in this process import a `stores` of their own.
    monkeypatch.setattr(sys, "path", [str(project.root), *sys.path])
    monkeypatch.delitem(sys.modules, "stores", raising=False)
    yield project
    sys.modules.pop("stores", None)
