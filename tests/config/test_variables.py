import os

from pytest_memorybench.support.secrets import redact


def test_a_variable_that_another_thread_removes_breaks_no_redaction(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789abcdef")
    names = [*os.environ, "REMOVED_MEANWHILE"]
    with monkeypatch.context() as patch:
        patch.setattr(type(os.environ), "__iter__", lambda self: iter(names))
        shown = redact("The key is sk-0123456789abcdef.")
    assert shown.startswith("The key is ") and "0123456789" not in shown
