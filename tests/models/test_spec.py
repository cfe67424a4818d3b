import contextlib
import importlib.util
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import MissingExtra
from pytest_memorybench.models.chat import chat_model, check_chat_model, is_local
from pytest_memorybench.models.embedding import DEFAULT_EMBEDDER, check_embedder
from pytest_memorybench.models.spec import parse_chat, parse_embedder
from pytest_memorybench.support.errors import UsageError


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("openai:ft:gpt-4o-mini:acme::x1", "ft:gpt-4o-mini:acme::x1"),
        ("openai-compat:llama3:8b@http://ana:sesame-sesame@127.0.0.1:1/v1", "llama3:8b"),
        ("openai-compat:@cf/qwen@q4@http://127.0.0.1:1/v1", "@cf/qwen@q4"),
        ("claude:sonnet", "sonnet"),
        ("local:google/flan-t5-base", "google/flan-t5-base"),
    ],
)
def test_a_name_is_the_model_alone(run, spec, expected):
    assert chat_model(spec, run.runtime).name == expected
    assert is_local(spec) == spec.startswith("local:")


def test_a_folder_is_named_without_its_path_and_known_by_its_files(run, tmp_path):
    folder = tmp_path / "my model"
    folder.mkdir()
    with pytest.raises(UsageError, match="holds no model"):
        parse_embedder(str(folder))
    (folder / "config.json").write_bytes(b"{}")
    before = parse_embedder(str(folder)).identity()
    assert chat_model(f"local:{folder}", run.runtime).name == "my model"
    (folder / "config.json").write_bytes(b"{ }")
    assert parse_embedder(str(folder)).identity() != before


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gpt-4o", "names no kind"),
        ("opnai:gpt-4o", "Did you mean 'openai'"),
        ("openai:", "openai:<model>"),
        ("openai:m@http://127.0.0.1:1/v1", "openai-compat:<model>@<base url>"),
        ("openai-compat:m@127.0.0.1:1", "openai-compat:<model>@<base url>"),
        ("openai-compat:m@http://127.0.0.1:port/v1", "base URL is not valid"),
        ("claude:--help", "claude:<model>"),
        ("local:./no/such/folder", "neither a folder nor a hub name"),
        ("openai:a\nb", "one line"),
        ("openai:gpt-4o", "Set OPENAI_API_KEY"),
    ],
)
def test_a_wrong_spec_is_explained(run, spec, message):
    with pytest.raises(UsageError, match=message):
        check_chat_model(spec, run.runtime)


@given(st.lists(st.sampled_from(["openai", "-compat", "local", ":", "@", "http://", "[", "/", "~", "?"]) | st.text()))
def test_any_text_is_a_spec_or_a_usage_error(parts):
    for parse in (parse_chat, parse_embedder):
        with contextlib.suppress(UsageError):
            assert parse("".join(parts)).model


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"\[local\]"):
        check_chat_model("local:google/flan-t5-base", run.runtime)
    with pytest.raises(MissingExtra, match=r"\[onnx\]"):
        check_embedder(DEFAULT_EMBEDDER, run.runtime)
    with pytest.raises(MissingExtra, match=r"\[dense\]"):
        check_embedder("sentence-transformers/all-mpnet-base-v2", run.runtime)


def test_a_cost_limit_needs_prices(run, server):
    run(cost_limited=True, terms={"half": ModelTerms(input_price=1), "free": ModelTerms(0, 0)})
    check_chat_model(server.spec("free"), run.runtime)
    check_embedder(server.spec("half"), run.runtime)
    with pytest.raises(UsageError, match=r'models\."half"'):
        check_chat_model(server.spec("half"), run.runtime)
    with pytest.raises(UsageError, match="price"):
        chat_model(server.spec("unpriced"), run.runtime).complete("Hello")
    assert server.requests == []


def test_naming_models_imports_nothing_heavy():
    script = (
        "import sys; from pytest_memorybench.providers import dense, mem0;"
        "from pytest_memorybench.models import chat, embedding, encoders;"
        "from pytest_memorybench.models.runtime import Runtime; run = Runtime(); embedding.embedder('openai:m', run);"
        "chat.chat_model('local:a/b', run); chat.chat_model('openai:m', run).fits('Hi');"
        "print(sorted({'numpy', 'openai', 'httpx', 'torch', 'transformers', 'mem0'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"[]"
