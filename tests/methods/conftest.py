from pathlib import Path

import pytest

from pytest_memorybench.hosting.loading import load_target
from pytest_memorybench.methods.shared import base
from pytest_memorybench.providers.catalog import BUILT_IN
from tests.methods.scripted import HandEmbedder, ScriptedModel


@pytest.fixture
def model(monkeypatch):
    scripted = ScriptedModel()
    monkeypatch.setattr(base, "chat_model", lambda spec, runtime: scripted)
    return scripted


@pytest.fixture
def embedder(monkeypatch):
    by_hand = HandEmbedder()
    monkeypatch.setattr(base, "embedder", lambda spec, runtime: by_hand)
    return by_hand


@pytest.fixture
def make(embedder):
    """A method by name, fed these sessions. Where it takes a model and none is given, it is the `model` fixture."""

    def build(name, *sessions, ready=True, **options):
        factory = load_target(BUILT_IN[name], Path.cwd())
        default = {"llm": "scripted"} if issubclass(factory, base.ModelMethod) else {}
        method = factory("mb-test", **default | options)
        for session in sessions:
            method.add(session)
        if ready:
            method.ready()
        return method

    return build
