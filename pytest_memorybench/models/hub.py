"""Loading local models quietly, once, and on this process's share of the cores."""

import contextlib
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from pytest_memorybench.core.errors import ModelError
from pytest_memorybench.models.calls import quoted

T = TypeVar("T")

_LIBRARIES = ("transformers", "sentence_transformers", "huggingface_hub")
_loaded: dict[object, Any] = {}
# One for all models: transformers imports its parts on first use, which several threads must not do at once.
_lock = threading.RLock()


def share_cores(workers: int) -> None:
    """Keep numpy and its like, if not yet imported, from starting a thread on every core in every worker."""
    os.environ.setdefault("OMP_NUM_THREADS", str(threads(workers)))


def threads(workers: int) -> int:
    """This process's share of the cores, or fewer where OMP_NUM_THREADS asks for that."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = max(1, cores // max(1, workers))
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(share, int(asked)) if asked.isdecimal() and int(asked) else share


def share_cores_with_torch(workers: int) -> None:
    """The setting is per thread in some builds, so it is made before each use."""
    import torch

    if torch.get_num_threads() > threads(workers):
        torch.set_num_threads(threads(workers))


def refuse_telemetry() -> None:
    """To be called before any import that may bring in ONNX Runtime, which reports as soon as it is imported."""
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")


def load(name: str, key: object, loader: Callable[[bool], T]) -> T:
    """What `loader(local_files_only)` gives, once for each key. A model that is on disk needs no network."""
    with _lock:
        if key not in _loaded:
            refuse_telemetry()
            os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
            with _quiet():
                _loaded[key] = _from_disk_or_hub(name, loader)
        result: T | str = _loaded[key]
    if isinstance(result, str):
        raise ModelError(result)
    return result


def _from_disk_or_hub(name: str, loader: Callable[[bool], T]) -> T | str:
    """A failure is kept as its message, so that each question does not wait for the network anew."""
    with contextlib.suppress(Exception):
        return loader(True)
    try:
        return loader(False)
    except Exception as error:
        return (
            f"The model {name} cannot be loaded: {type(error).__name__} {quoted(str(error))}. "
            "Check its name and the network, or name a folder that holds it."
        )


def silence_transformers() -> None:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    from huggingface_hub.utils import disable_progress_bars

    for library in _LIBRARIES:
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        disable_progress_bars()
        yield
