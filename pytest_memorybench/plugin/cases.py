"""The parameter that ties a test to one question and provider, and the names that tests go by."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pytest

from pytest_memorybench.datasets.base import Entry
from pytest_memorybench.engine.events import Unit

CASE = "_memorybench_case"
SPEC = "_memorybench_spec"
# The parameter of a scenario that is an ordinary test. A scored one has `CASE`.
SCENARIO = "_memorybench_scenario"


@dataclass(frozen=True, repr=False, slots=True)
class Case:
    """A test's parameter: the unit and the question that it tests."""

    unit: Unit
    question: str
    strict: bool
    # Instances come from the project's `provider_factory`.
    from_fixture: bool
    # The run's. A fixture that asked for `pytestconfig` instead would cost every test one more lookup.
    stash: pytest.Stash = field(compare=False)
    is_scenario: bool = False

    def __repr__(self) -> str:
        return f"<{self.question} for {self.unit.provider}>"


def case_of(item: pytest.Item | None) -> Case | None:
    callspec = getattr(item, "callspec", None)
    case: Case | None = callspec.params.get(CASE) if callspec else None
    return case


def scenario_of(item: pytest.Item | None) -> Case | None:
    callspec = getattr(item, "callspec", None)
    case: Case | None = callspec.params.get(SCENARIO) or callspec.params.get(CASE) if callspec else None
    return case if case and case.is_scenario else None


def is_left_out(node: object) -> bool:
    """Whether this is the placeholder of a test that has no questions, such as an answer test without an answerer."""
    callspec = getattr(node, "callspec", None)
    return callspec is not None and callspec.params.get(CASE, False) is None


def name_of_case(provider: str, entry: Entry, repeat: int | None) -> str:
    history = "" if entry.id.startswith(entry.history) else f"{entry.history}-"
    return f"{provider}-{entry.category}-{history}{entry.id}{f'-repeat{repeat}' if repeat else ''}"


def names_in_baseline(items: Sequence[Any]) -> dict[str, tuple[str, str]]:
    """By node id, a test's name and its other name. The module is named only where two on one dataset share one."""
    plain = [f"{item.cls.__name__}.{item.originalname}" if item.cls else item.originalname for item in items]
    keys = [(item.callspec.params[CASE].unit.dataset, name) for item, name in zip(items, plain, strict=True)]
    files: dict[tuple[str, str], set[str]] = {}
    for key, item in zip(keys, items, strict=True):
        files.setdefault(key, set()).add(item.nodeid.partition("::")[0])
    stems = {path: path.stem for path in {item.path for item in items}}
    both = ((key[1], f"{stems[item.path]}.{key[1]}") for key, item in zip(keys, items, strict=True))
    return {
        item.nodeid: names if len(files[key]) == 1 else names[::-1]
        for key, item, names in zip(keys, items, both, strict=True)
    }
