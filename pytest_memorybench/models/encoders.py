"""The three ways from texts to vectors: ONNX Runtime, sentence-transformers, and a server."""

from __future__ import annotations

import base64
import importlib.util
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from pytest_memorybench.core.provider import require_extra
from pytest_memorybench.models import calls, hub, runtime, server, tokens
from pytest_memorybench.models.calls import Failed, Usage
from pytest_memorybench.models.spec import Spec, require_key

if TYPE_CHECKING:
    from numpy.typing import NDArray

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# The same weights, exported in full precision.
_MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
# Where sentence-transformers cuts this model's input; the export's tokenizer says 128.
_MINILM_TOKENS = 256
_ONNX_MODULES = ("onnxruntime", "tokenizers", "huggingface_hub")
_BATCH_TEXTS = 128
# OpenAI takes 300,000 tokens in one request.
_BATCH_CHARACTERS = 100_000


class Encoder(Protocol):
    backend: str

    def encode(self, texts: Sequence[str]) -> NDArray[Any]:
        """One row for each text of a batch, of any length."""


def encoder_for(spec: Spec) -> Encoder:
    """Raises `MissingExtra`. Nothing is imported or loaded yet."""
    if spec.endpoint:
        return ServerEncoder(spec)
    if spec.model == MINILM and all(importlib.util.find_spec(module) for module in _ONNX_MODULES):
        return OnnxEncoder()
    require_extra(f"The embedder {spec.name}", "dense", "sentence_transformers")
    return TorchEncoder(spec)


def batches(texts: Sequence[str]) -> list[list[str]]:
    groups: list[list[str]] = []
    size = 0
    for text in texts:
        if not groups or len(groups[-1]) == _BATCH_TEXTS or size + len(text) > _BATCH_CHARACTERS:
            groups.append([])
            size = 0
        groups[-1].append(text)
        size += len(text)
    return groups


def places_by_length(lengths: Sequence[int]) -> list[list[int]]:
    """Texts of one length need no padding, which costs time and makes a result depend on its neighbours."""
    groups: dict[int, list[int]] = {}
    for place, length in enumerate(lengths):
        groups.setdefault(length, []).append(place)
    return list(groups.values())


class OnnxEncoder:
    backend = "onnx"

    def encode(self, texts: Sequence[str]) -> NDArray[Any]:
        import numpy as np

        tokenizer, session = hub.load(MINILM, _MINILM_ONNX, self._load)
        encoded = [tokenizer.encode(text).ids for text in texts]
        rows: dict[int, NDArray[Any]] = {}
        for places in places_by_length([len(ids) for ids in encoded]):
            for start in range(0, len(places), 8):  # larger batches only take more memory
                some = places[start : start + 8]
                ids = np.array([encoded[place] for place in some], dtype=np.int64)
                inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                rows.update(zip(some, session.run(None, inputs)[0].mean(axis=1), strict=True))
        return np.array([rows[place] for place in range(len(texts))])

    @staticmethod
    def _load(offline: bool) -> tuple[Any, Any]:
        import onnxruntime
        from huggingface_hub import hf_hub_download

        onnxruntime.disable_telemetry_events()  # on Windows, the variable is not enough
        tokenizer = _unpadded_tokenizer(hf_hub_download(_MINILM_ONNX, "tokenizer.json", local_files_only=offline))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = hub.threads()
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        weights = hf_hub_download(_MINILM_ONNX, "onnx/model.onnx", local_files_only=offline)
        return tokenizer, onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


def _unpadded_tokenizer(path: str) -> Any:
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(path)
    # tokenizers 1.0 has another interface, and transformers holds many environments at the older one.
    if not hasattr(tokenizer, "compile"):
        tokenizer.no_padding()
        tokenizer.enable_truncation(_MINILM_TOKENS)
        return tokenizer
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(_MINILM_TOKENS)
    return tokenizer.compile()


class TorchEncoder:
    backend = "torch"
    # Fast tokenizers fail when two threads use one.
    _lock = threading.Lock()

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._key = ("embedder", str(spec.identity()))

    def encode(self, texts: Sequence[str]) -> NDArray[Any]:
        import numpy as np

        model = hub.load(self._spec.name, self._key, self._load)
        with self._lock:
            hub.share_cores_with_torch()
            return np.asarray(model.encode(list(texts), batch_size=16, show_progress_bar=False))

    def _load(self, offline: bool) -> Any:
        from sentence_transformers import SentenceTransformer

        hub.silence_transformers()
        return SentenceTransformer(self._spec.model, local_files_only=offline, trust_remote_code=False)


class ServerEncoder:
    backend = "server"

    def __init__(self, spec: Spec) -> None:
        self._spec = spec

    def encode(self, texts: Sequence[str]) -> NDArray[Any]:
        require_key(self._spec)
        most = Usage(sum(map(tokens.at_most, texts)), 0)
        return calls.call(self._spec, most, lambda: self._request(texts))

    def estimate(self, texts: Sequence[str]) -> None:
        if runtime.current().estimate:
            calls.charge_estimate(self._spec, *(Usage(sum(map(tokens.likely, batch)), 0) for batch in batches(texts)))

    def _request(self, texts: Sequence[str]) -> tuple[NDArray[Any], Usage]:
        assert self._spec.endpoint is not None
        # Servers refuse an empty text.
        body = {"model": self._spec.model, "input": [text or " " for text in texts], "encoding_format": "float"}
        data = server.post(self._spec.endpoint, "embeddings", body)
        counted = data.get("usage")
        usage = Usage((calls.count(counted.get("prompt_tokens")) or None) if isinstance(counted, dict) else None, 0)
        try:
            return _rows(data["data"], len(texts)), usage
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            raise Failed(f"the reply does not hold one vector for each of {len(texts)} texts.", billed=usage) from None


def _rows(items: Any, expected: int) -> NDArray[Any]:
    import numpy as np

    vectors = {item.get("index", place): item["embedding"] for place, item in enumerate(items)}
    rows = [vectors[place] for place in range(expected)]
    matrix = np.array([np.frombuffer(base64.b64decode(r), "<f4") if isinstance(r, str) else r for r in rows], float)
    if len(items) != expected or matrix.ndim != 2:
        raise ValueError
    return matrix
