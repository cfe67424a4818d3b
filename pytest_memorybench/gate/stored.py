"""A baseline, and its text: JSON with one line for each question."""

import functools
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_memorybench.core.errors import UsageError
from pytest_memorybench.core.files import check_format
from pytest_memorybench.core.scored import Fingerprint, Result, Scored
from pytest_memorybench.gate.paired import DIGITS
from pytest_memorybench.scoring.aggregate import slices

FORMAT = 1
MAX_BYTES = 256 << 20
_LARGEST_VALUE = 1e15
_CONFLICT = re.compile(rb"^(<{7}|={7}|>{7})", re.MULTILINE)


@dataclass(frozen=True)
class Baseline:
    dataset: str
    provider: str
    # In the order of their ids, with their gated values alone.
    questions: tuple[Scored, ...]
    # Every metric that some question has.
    gated: tuple[str, ...]
    retrieval: Fingerprint
    answers: Fingerprint | None = None
    answer_metrics: frozenset[str] = frozenset()
    deterministic: bool = False
    thresholds: Mapping[str, float] = field(default_factory=dict)
    # Binding only on a run that reads this baseline from git.
    fail_on: frozenset[str] = frozenset()
    noise: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def as_result(self) -> Result:
        return Result(
            self.dataset,
            self.provider,
            "complete",
            self.questions,
            self.gated,
            self.retrieval,
            self.answers,
            self.answer_metrics,
            self.deterministic,
            noise=self.noise,
        )


class DamagedBaseline(UsageError):
    """The file is no baseline. The message lacks the fix, which depends on where the file came from."""


def encode(baseline: Baseline) -> bytes:
    head = {
        "format": FORMAT,
        "dataset": baseline.dataset,
        "provider": baseline.provider,
        "fingerprints": {
            "retrieval": _by_name(baseline.retrieval),
            "answers": None if baseline.answers is None else _by_name(baseline.answers),
        },
        "gate": {
            "metrics": baseline.gated,
            "answer_metrics": sorted(baseline.answer_metrics),
            "deterministic": baseline.deterministic,
            "thresholds": _numbers(baseline.thresholds),
            "fail_on": sorted(baseline.fail_on),
            "noise": {name: _numbers(values) for name, values in sorted(baseline.noise.items())},
        },
    }
    scores = {
        name: _block({metric: json.dumps(score) for metric, score in metrics.items()}, 2)
        for name, metrics in _scores(baseline).items()
    }
    parts = {key: json.dumps(value, indent=2).replace("\n", "\n  ") for key, value in head.items()}
    parts["scores"] = _block(scores, 1)
    parts["questions"] = _block({question.id: json.dumps(_line(question)) for question in baseline.questions}, 1)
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
        baseline = _baseline(check_format(data, FORMAT, f"The baseline {where}"))
        _check_scores(_field(data, "scores", dict), baseline)
    except RecursionError:
        raise DamagedBaseline(f"The baseline {where} is corrupt: it is nested too deeply.") from None
    except ValueError as error:
        raise DamagedBaseline(f"The baseline {where} is corrupt: {error}.") from None
    return baseline


def _block(members: Mapping[str, str], depth: int) -> str:
    indent = "  " * depth
    lines = ",\n".join(f"{indent}  {json.dumps(key)}: {text}" for key, text in members.items())
    return f"{{\n{lines}\n{indent}}}" if members else "{}"


def _by_name(values: Mapping[str, Any]) -> dict[str, Any]:
    return dict(sorted(values.items()))


def _numbers(values: Mapping[str, float]) -> dict[str, float]:
    return {name: int(value) if value == int(value) else value for name, value in sorted(values.items())}


def _line(question: Scored) -> dict[str, Any]:
    line: dict[str, Any] = {"metrics": _numbers(question.metrics)}
    line |= {"category": question.category, "history": question.history, "cluster": question.cluster}
    if not question.in_overall:
        line["in_overall"] = False
    if question.tags:
        line["tags"] = question.tags
    return line


def _scores(baseline: Baseline) -> dict[str, dict[str, dict[str, float]]]:
    """Means alone: an interval's last digits might differ between machines."""
    scores: dict[str, dict[str, dict[str, float]]] = {}
    for name, members in slices(baseline.questions, tags=False).items():
        scores[name] = {}
        for metric in baseline.gated:
            if values := [question.metrics[metric] for question in members if metric in question.metrics]:
                scores[name][metric] = {"value": round(math.fsum(values) / len(values), DIGITS), "n": len(values)}
    return scores


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in members:
        if key in found:
            raise ValueError(f"{key[:80]!r} stands in it twice")
        found[key] = value
    return found


def _field(data: object, key: str, kind: type, default: object = None) -> Any:
    value = data.get(key, default) if isinstance(data, dict) else None
    if not isinstance(value, kind):
        raise ValueError(f"{key[:80]!r} is missing or of the wrong type")
    return value


def _names(data: object, key: str, default: object = None) -> tuple[str, ...]:
    names = _field(data, key, list, default)
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"{key!r} is not a list of names")
    return tuple(dict.fromkeys(names))


def _values(data: object, key: str, least: float = -_LARGEST_VALUE) -> dict[str, float]:
    values = _field(data, key, dict)
    for name, value in values.items():
        if type(value) not in (int, float) or not least <= value <= _LARGEST_VALUE:
            raise ValueError(f"{name[:80]!r} under {key[:80]!r} is not a usable number")
    return {name: float(value) for name, value in values.items()}


def _fingerprint(data: object, key: str) -> Fingerprint:
    parts: dict[str, Any] = _field(data, key, dict)
    if any(isinstance(part, dict | list) for part in parts.values()):
        raise ValueError(f"the fingerprint {key!r} is nested")
    return parts


def _question(question_id: str, line: object) -> Scored:
    try:
        return Scored(
            question_id,
            _field(line, "history", str),
            _field(line, "category", str),
            _field(line, "cluster", str),
            _values(line, "metrics"),
            _field(line, "in_overall", bool, True),
            _names(line, "tags", []),
        )
    except ValueError as error:
        raise ValueError(f"in the line of {question_id[:80]!r}, {error}") from None


def _baseline(data: dict[str, Any]) -> Baseline:
    prints, gate = _field(data, "fingerprints", dict), _field(data, "gate", dict)
    noise = _field(gate, "noise", dict)
    baseline = Baseline(
        dataset=_field(data, "dataset", str),
        provider=_field(data, "provider", str),
        questions=tuple(_question(*line) for line in sorted(_field(data, "questions", dict).items())),
        gated=_names(gate, "metrics"),
        retrieval=_fingerprint(prints, "retrieval"),
        answers=None if prints.get("answers") is None else _fingerprint(prints, "answers"),
        answer_metrics=frozenset(_names(gate, "answer_metrics")),
        deterministic=_field(gate, "deterministic", bool),
        thresholds=_values(gate, "thresholds", 0),
        fail_on=frozenset(_names(gate, "fail_on")),
        noise={name: _values(noise, name, 0) for name in noise},
    )
    measured = {metric for question in baseline.questions for metric in question.metrics}
    if not measured:
        raise ValueError("it holds no values")
    if measured != set(baseline.gated) or not baseline.answer_metrics <= measured:
        raise ValueError("its list of metrics disagrees with its questions' lines")
    if (baseline.answers is None) == bool(baseline.answer_metrics):
        raise ValueError("its answers and their fingerprint do not belong together")
    return baseline


def _check_scores(stored: dict[str, Any], baseline: Baseline) -> None:
    expected = _scores(baseline)
    for name in {**expected, **stored}:
        if stored.get(name) != expected.get(name):
            raise ValueError(f"its scores for {name[:80]!r} disagree with its questions' lines")
