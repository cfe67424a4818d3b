"""A baseline, and its text: JSON with one line for each question."""

import functools
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from pytest_memorybench.core.scored import DEFAULT, Adapter, DataHashes, Fingerprint, Result, Retrieved, Scored
from pytest_memorybench.gate.comparison import DIGITS
from pytest_memorybench.scoring.aggregate import slices, values_in
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.files import check_format

FORMAT = 2
MAX_BYTES = 256 << 20
_CONFLICT = re.compile(rb"^(<{7}|={7}|>{7})", re.MULTILINE)


@dataclass(frozen=True)
class Baseline(Result):
    """A stored result. Its questions are in the order of their ids, and hold the gated values alone."""

    # Binding only on a run that reads this baseline from git.
    fail_on: frozenset[str] = frozenset()


_Value = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]
_Threshold = Annotated[float, msgspec.Meta(ge=0, le=1e15)]


class _Line(msgspec.Struct):
    """One question's line in the file."""

    metrics: dict[str, _Value]
    category: str
    history: str
    cluster: str
    in_overall: bool = True
    tags: tuple[str, ...] = ()
    hash: str | None = None
    retrieved: Retrieved | None = None


class _Fingerprints(msgspec.Struct):
    """What the file's scores were measured with."""

    retrieval: Fingerprint
    answers: Fingerprint | None = None


class _Gate(msgspec.Struct):
    """The gate's settings in the file."""

    metrics: list[str]
    answer_metrics: frozenset[str]
    deterministic: bool
    thresholds: dict[str, _Threshold]
    fail_on: frozenset[str]
    noise: dict[str, dict[str, _Threshold]]
    chosen: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = (DEFAULT,)
    secondary: frozenset[str] = frozenset()
    sampled: bool = False
    varies: bool | None = None


class _File(msgspec.Struct):
    """The file's layout."""

    dataset: str
    provider: str
    fingerprints: _Fingerprints
    gate: _Gate
    scores: dict[str, object]
    questions: dict[str, object]
    histories: dict[str, str] = {}
    replies: dict[str, str] = {}
    adapter: Adapter = Adapter()


class DamagedBaseline(UsageError):
    """The file is no baseline. The message lacks the fix, which depends on where the file came from."""


def encode(baseline: Baseline) -> bytes:
    head = {
        "format": FORMAT,
        "dataset": baseline.dataset,
        "provider": baseline.provider,
        **({"adapter": vars(baseline.adapter)} if baseline.adapter != Adapter() else {}),
        "fingerprints": {
            "retrieval": _by_name(baseline.retrieval),
            "answers": None if baseline.answers is None else _by_name(baseline.answers),
        },
        "gate": {
            "chosen": baseline.chosen,
            "metrics": baseline.gated,
            "secondary": sorted(baseline.secondary),
            "answer_metrics": sorted(baseline.answer_metrics),
            "deterministic": baseline.deterministic,
            **({} if baseline.varies is None else {"varies": baseline.varies}),
            "sampled": baseline.sampled,
            "thresholds": _numbers(baseline.thresholds),
            "fail_on": sorted(baseline.fail_on),
            "noise": {name: _numbers(values) for name, values in sorted(baseline.noise.items())},
        },
        "histories": _by_name(baseline.hashes.histories),
        **({"replies": _by_name(baseline.replies)} if baseline.replies else {}),
    }
    scores = {
        name: _block({metric: json.dumps(score) for metric, score in metrics.items()}, 2)
        for name, metrics in _scores(baseline).items()
    }
    parts = {key: json.dumps(value, indent=2).replace("\n", "\n  ") for key, value in head.items()}
    parts["scores"] = _block(scores, 1)
    parts["questions"] = _block(
        {question.id: json.dumps(_line(question, baseline)) for question in baseline.questions}, 1
    )
    return (_block(parts, 0) + "\n").encode("ascii")


# A run reads its baseline before it starts, and again at its end.
@functools.lru_cache(maxsize=2)
def decode(content: bytes, where: str) -> Baseline:
    if _CONFLICT.search(content):
        raise DamagedBaseline(f"The baseline {where} holds an unresolved merge conflict.")
    try:
        data = json.loads(content.decode("utf-8-sig"), object_pairs_hook=_without_repeats)
        if not isinstance(data, dict) or type(data.get("format")) is not int or data["format"] < 1:
            raise ValueError("it has no format number")
        return _baseline(msgspec.convert(check_format(data, FORMAT, f"The baseline {where}"), _File))
    except RecursionError:
        raise DamagedBaseline(f"The baseline {where} is corrupt: it is nested too deeply.") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise DamagedBaseline(f"The baseline {where} is corrupt: {error}.") from None


def _block(members: Mapping[str, str], depth: int) -> str:
    indent = "  " * depth
    lines = ",\n".join(f"{indent}  {json.dumps(key)}: {text}" for key, text in members.items())
    return f"{{\n{lines}\n{indent}}}" if members else "{}"


def _by_name(values: Mapping[str, Any]) -> dict[str, Any]:
    return dict(sorted(values.items()))


def _numbers(values: Mapping[str, float]) -> dict[str, float]:
    return {name: int(value) if value == int(value) else value for name, value in sorted(values.items())}


def _line(question: Scored, baseline: Baseline) -> dict[str, Any]:
    line: dict[str, Any] = {"metrics": _numbers(question.metrics)}
    line |= {"category": question.category, "history": question.history, "cluster": question.cluster}
    if not question.in_overall:
        line["in_overall"] = False
    if question.tags:
        line["tags"] = question.tags
    if question.id in baseline.hashes.questions:
        line["hash"] = baseline.hashes.questions[question.id]
    if question.id in baseline.retrieved:
        kept = vars(baseline.retrieved[question.id]).items()
        line["retrieved"] = {name: value for name, value in kept if value or not name.endswith("unmatched")}
    return line


def _scores(baseline: Baseline) -> dict[str, dict[str, dict[str, float]]]:
    """The mean of each metric in each slice. Intervals are left out, as their last digits differ by machine."""
    scores: dict[str, dict[str, dict[str, float]]] = {}
    for name, members in slices(baseline.questions, tags=False).items():
        scores[name] = {}
        for metric in baseline.gated:
            if values := values_in(name, members, metric):
                scores[name][metric] = {"value": round(math.fsum(values) / len(values), DIGITS), "n": len(values)}
    return scores


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in members:
        if key in found:
            raise ValueError(f"{key[:80]!r} stands in it twice")
        found[key] = value
    return found


def _read_line(question_id: str, line: object) -> _Line:
    try:
        return msgspec.convert(line, _Line)
    except msgspec.ValidationError as error:
        raise ValueError(f"in the line of {question_id[:80]!r}, {error}") from None


def _baseline(file: _File) -> Baseline:
    gate = msgspec.structs.asdict(file.gate)
    gated = tuple(dict.fromkeys(gate.pop("metrics")))
    lines = {key: _read_line(key, line) for key, line in sorted(file.questions.items())}
    baseline = Baseline(
        dataset=file.dataset,
        provider=file.provider,
        status="complete",
        questions=tuple(
            Scored(key, line.history, line.category, line.cluster, line.metrics, line.in_overall, line.tags)
            for key, line in lines.items()
        ),
        gated=gated,
        retrieval=file.fingerprints.retrieval,
        answers=file.fingerprints.answers,
        hashes=DataHashes(file.histories, {key: line.hash for key, line in lines.items() if line.hash is not None}),
        retrieved={key: line.retrieved for key, line in lines.items() if line.retrieved},
        replies=file.replies,
        adapter=file.adapter,
        **gate,
    )
    if any(line.hash is not None and line.history not in file.histories for line in lines.values()):
        raise ValueError("it lacks the hash of a history")
    measured = {metric for question in baseline.questions for metric in question.metrics}
    if not measured:
        raise ValueError("it holds no values")
    if measured != set(baseline.gated) or not baseline.answer_metrics <= measured:
        raise ValueError("its list of metrics disagrees with its questions' lines")
    if (baseline.answers is None) == bool(baseline.answer_metrics):
        raise ValueError("its answers and their fingerprint do not belong together")
    expected = _scores(baseline)
    for name in {**expected, **file.scores}:
        if file.scores.get(name) != expected.get(name):
            raise ValueError(f"its scores for {name[:80]!r} disagree with its questions' lines")
    return baseline
