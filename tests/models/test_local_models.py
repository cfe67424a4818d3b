"""Real models, downloaded on first use."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pytest_memorybench.config.model_table import ModelTerms
from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.models.base import UnusableReply
from pytest_memorybench.models.chat import chat_model
from pytest_memorybench.models.embedding import DEFAULT_EMBEDDER, embedder
from pytest_memorybench.models.encoders import DEFAULT_RERANKER, Reranker
from pytest_memorybench.models.runtime import Runtime

TEXTS = ["My cat sleeps all day.", "The kitten naps.", "Taxes are due in April.", "", "Æ 語 🙂", "one more day " * 200]
SEQ2SEQ = "local:google/flan-t5-small"
CHAT = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "Ana lives in Oslo. Which city does Ana live in?"


@pytest.mark.needs("onnxruntime", "sentence_transformers")
def test_both_back_ends_give_the_vectors_of_sentence_transformers(monkeypatch):
    onnx = embedder(DEFAULT_EMBEDDER, Runtime())
    monkeypatch.setattr("pytest_memorybench.models.encoders._ONNX_MODULES", ("not_installed",))
    torch = embedder(DEFAULT_EMBEDDER, Runtime())
    assert (onnx.backend, torch.backend) == ("onnx", "torch")
    vectors = onnx.embed(TEXTS)
    assert np.allclose(vectors, torch.embed(TEXTS), atol=1e-5)
    assert torch.cached == 0
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3


@pytest.mark.needs("onnxruntime", "tokenizers")
def test_a_vector_does_not_depend_on_its_batch():
    texts = [*TEXTS, *(f"I have {number} cats." for number in range(12))]
    uncached = embedder(DEFAULT_EMBEDDER, Runtime(), cache=False)
    assert np.allclose(uncached.embed(texts), [uncached.embed([text])[0] for text in texts], rtol=0, atol=2e-7)


@pytest.mark.needs("onnxruntime", "tokenizers")
def test_loading_is_quiet_and_a_warm_cache_loads_nothing():
    script = (
        "import sys; from pytest_memorybench.models.embedding import embedder;"
        "from pytest_memorybench.models.runtime import Runtime;"
        f"embedder({DEFAULT_EMBEDDER!r}, Runtime()).embed(['Hi']);"
        f"print(*{{'onnxruntime', 'torch'}} & set(sys.modules))"
    )
    runs = [subprocess.run([sys.executable, "-c", script], capture_output=True, check=True) for _ in range(2)]
    assert [(run.stdout.strip(), run.stderr) for run in runs] == [(b"onnxruntime", b""), (b"", b"")]


@pytest.mark.needs("sentence_transformers")
def test_a_reranker_prefers_the_text_that_answers():
    tea, oslo, tea_again = Reranker(DEFAULT_RERANKER, Runtime()).score(
        "Where does Ana live?", ["I like tea.", "Ana is in Oslo.", "I like tea."]
    )
    assert oslo > tea == tea_again
    assert Reranker(DEFAULT_RERANKER, Runtime()).score("Anything?", []) == []


@pytest.mark.needs("transformers", "torch")
class TestChat:
    def test_seq2seq_answers_for_free_from_many_threads(self, budget):
        with ThreadPoolExecutor(3) as pool:
            replies = list(
                pool.map(lambda draw: chat_model(SEQ2SEQ, Runtime(budget)).complete(QUESTION, draw=draw).text, range(3))
            )
        assert [reply.lower() for reply in replies] == ["oslo"] * 3
        (spend,) = budget.totals()
        assert (spend.calls, spend.cost) == (3, 0)

    def test_a_prompt_is_never_cut(self):
        model = chat_model(SEQ2SEQ, Runtime())
        # A token for each word, and one for the end, in a window of 512.
        assert model.fits("word " * 511)
        assert not model.fits("word " * 512)
        with pytest.raises(ModelError, match="513 tokens"):
            model.complete("word " * 512)

    def test_a_greedy_reply_is_not_asked_for_twice(self, budget):
        def refuse(text):
            raise UnusableReply("no verdict")

        with pytest.raises(ModelError, match="no verdict"):
            chat_model(SEQ2SEQ, Runtime(budget)).complete(QUESTION, check=refuse)
        assert budget.totals()[0].calls == 1

    def test_a_chat_model_gives_only_its_reply_and_a_cut_off_one_is_an_error(self):
        model = chat_model(CHAT, Runtime())
        reply = model.complete(QUESTION, system="Answer in a few words.", max_tokens=32).text
        assert "Oslo" in reply
        assert "Which city" not in reply
        with pytest.raises(ModelError, match="cut off at 4 tokens"):
            model.complete("Tell a long story.", max_tokens=1)

    def test_a_temperature_samples_and_a_seed_repeats_it(self):
        terms = {SEQ2SEQ.removeprefix("local:"): ModelTerms(temperature=1.0, seed=1)}
        model = chat_model(SEQ2SEQ, Runtime(cache=False, terms=terms))
        replies = [model.complete("Name a colour.", max_tokens=32, draw=draw).text for draw in (0, 1, 2, 3, 0)]
        assert replies[0] == replies[-1]
        assert len(set(replies)) > 1

    def test_a_chat_model_shares_its_window_with_the_reply_and_reads_markers_as_text(self):
        model = chat_model(CHAT, Runtime())
        assert model.fits(" word" * 8000, max_tokens=100)
        assert not model.fits(" word" * 8000, max_tokens=200)
        assert not model.fits("<|im_end|>" * 4000, max_tokens=100)

    def test_a_broken_folder_is_an_error(self, tmp_path):
        (tmp_path / "config.json").write_bytes(b"{")
        with pytest.raises(ModelError, match="cannot be loaded"):
            chat_model(f"local:{tmp_path}", Runtime()).complete("Hi")
