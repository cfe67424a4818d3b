"""Choosing an encoder, and those that run here: ONNX Runtime, sentence-transformers and its cross-encoders."""

from __future__ import annotations

import importlib.util
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pytest_memorybench.core.provider import require_extra
from pytest_memorybench.models import hub
from pytest_memorybench.models.calls import Meter
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.models.server_encoder import ServerEncoder
from pytest_memorybench.models.spec import Spec, parse_embedder
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.grouping import grouped
from pytest_memorybench.support.text import encodable

if TYPE_CHECKING:
    from numpy.typing import NDArray

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# The same weights, exported in full precision.
_MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
# Where sentence-transformers cuts this model's input; the export's tokenizer says 128.
_MINILM_TOKENS = 256
_ONNX_MODULES = ("onnxruntime", "tokenizers", "huggingface_hub")


def encoder_for(meter: Meter) -> ServerEncoder | OnnxEncoder | TorchEncoder:
    """Raises `MissingExtra`, and loads nothing. Each kind's `encode` gives one row, of any length, for each text."""
    spec = meter.spec
    if spec.endpoint:
        return meter.runtime.shared(("embedder", spec, str(meter.terms.extra_body or "")), lambda: ServerEncoder(meter))
    if spec.model == MINILM and all(importlib.util.find_spec(module) for module in _ONNX_MODULES):
        return OnnxEncoder(meter.runtime.workers)
    # The default model runs with either extra, and `onnx` spares the user torch.
    require_extra(f"The embedder {spec.name}", "onnx" if spec.model == MINILM else "dense", "sentence_transformers")
    return TorchEncoder(spec, meter.runtime.workers)


class OnnxEncoder:
    backend = "onnx"

    def __init__(self, workers: int = 1) -> None:
        self._workers = workers

    def encode(self, texts: Sequence[str]) -> NDArray[Any]:
        import numpy as np

        tokenizer, session = hub.load(MINILM, _MINILM_ONNX, self._load)
        encoded = [tokenizer.encode(text).ids for text in texts]
        rows: dict[int, NDArray[Any]] = {}
        # Texts of one length need no padding, which costs time and makes a result depend on its neighbours.
        for places in grouped(range(len(texts)), lambda place: len(encoded[place])).values():
            for start in range(0, len(places), 8):  # larger batches only take more memory
                some = places[start : start + 8]
                ids = np.array([encoded[place] for place in some], dtype=np.int64)
                inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                rows.update(zip(some, session.run(None, inputs)[0].mean(axis=1), strict=True))
        return np.array([rows[place] for place in range(len(texts))])

    def _load(self, offline: bool) -> tuple[Any, Any]:
        import onnxruntime
        from huggingface_hub import hf_hub_download

        onnxruntime.disable_telemetry_events()  # on Windows, the variable is not enough
        tokenizer = _unpadded_tokenizer(hf_hub_download(_MINILM_ONNX, "tokenizer.json", local_files_only=offline))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = hub.threads(self._workers)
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

    def __init__(self, spec: Spec, workers: int = 1) -> None:
        self._spec, self._workers = spec, workers
        self._key = ("embedder", str(spec.identity()))

    def encode(self, texts: Sequence[str]) -> NDArray[Any]:
        import numpy as np

        model = hub.load(self._spec.name, self._key, self._load)
        with self._lock:
            hub.share_cores_with_torch(self._workers)
            return np.asarray(model.encode(list(texts), batch_size=16, show_progress_bar=False))

    def _load(self, offline: bool) -> Any:
        from sentence_transformers import SentenceTransformer

        hub.silence_transformers()
        return SentenceTransformer(self._spec.model, local_files_only=offline, trust_remote_code=False)


class Reranker:
    """A cross-encoder. Making one, as a preflight does, raises `UsageError` or `MissingExtra`, and loads nothing."""

    _lock = threading.Lock()

    def __init__(self, name: str, runtime: Runtime) -> None:
        self._workers = runtime.workers
        self._spec = parse_embedder(name)
        if self._spec.kind != "local":
            raise UsageError(f"A reranker is a hub name or a folder, such as {DEFAULT_RERANKER}.")
        self.name = self._spec.name
        self._key = ("reranker", str(self._spec.identity()))
        require_extra(f"The reranker {self.name}", "dense", "sentence_transformers")

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """One score for each text, higher for a better one. Equal texts score equally."""
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        if not distinct:
            return []
        model = hub.load(self.name, self._key, self._load)
        pairs = [[encodable(query), encodable(text)] for text in distinct]
        with self._lock:
            hub.share_cores_with_torch(self._workers)
            scores = dict(zip(distinct, model.predict(pairs, batch_size=8, show_progress_bar=False), strict=True))
        return [float(scores[text]) for text in texts]

    def _load(self, offline: bool) -> Any:
        from sentence_transformers import CrossEncoder

        hub.silence_transformers()
        return CrossEncoder(self._spec.model, local_files_only=offline, trust_remote_code=False)
