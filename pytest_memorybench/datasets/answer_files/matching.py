"""Pairing a results file's entries with the dataset's questions, by id or by text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pytest_memorybench.core.question import Question
from pytest_memorybench.datasets.answer_files.entries import Located, ResultEntry, first_texts, locate
from pytest_memorybench.datasets.answer_files.fields import is_copy, is_key, plain
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.datasets.custom.findings import Findings, quoted

# A published copy may have reworded this share of the questions. More means that it is of another dataset.
_MOST_UNKNOWN = 0.05
_LONGEST_QUESTION = 20_000
_ANOTHER = ", with another answer or verdict. Keep one for each question."


class Matched(NamedTuple):
    answered: list[tuple[ResultEntry, Question]]
    # The field that names each question.
    field: str


class Questions:
    """A dataset's questions. A history is loaded only when one of its questions is needed."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.history_of = {entry.id: entry.history for entry in dataset.index}
        self.position = {question: position for position, question in enumerate(self.history_of)}
        self._loaded: dict[str, Question] = {}

    def __getitem__(self, question: str) -> Question:
        if question not in self._loaded:
            self._loaded.update((each.id, each) for each in self.dataset.load(self.history_of[question]).questions)
        return self._loaded[question]

    @cached_property
    def _by_text(self) -> dict[str, list[Question]]:
        found = defaultdict(list)
        for question in map(self.__getitem__, self.history_of):
            found[plain(question.text)].append(question)
        return found

    def with_text(self, text: str) -> list[Question]:
        return self._by_text.get(plain(text), []) if len(text) < _LONGEST_QUESTION else []


def match(values: Sequence[Any], questions: Questions, findings: Findings) -> Matched:
    by_id = locate(values, lambda text: text.strip() in questions.history_of, findings)
    if by_id and by_id.known == len(by_id.entries) and _texts_agree(by_id, questions):
        return _by_id(by_id, questions, findings)
    # Another harness's ids may be its own, or count from 1 where ours count from 0.
    if by_text := locate(values, lambda text: bool(questions.with_text(text)), findings):
        return _by_text(by_text, questions, findings)
    if by_id:
        return _by_id(by_id, questions, findings)
    raise findings.fatal("", _unknown(first_texts(values), questions.dataset))


def _texts_agree(located: Located, questions: Questions) -> bool:
    """Whether no field holds the texts of other questions than the ids name."""
    named = [(entry, questions[entry.text(located.field)]) for entry in located.entries]
    for field in {
        field for entry in located.entries for field in entry.fields if field.lower().endswith(("question", "query"))
    }:
        differing = [entry.text(field) for entry, question in named if plain(entry.text(field)) != plain(question.text)]
        if any(map(questions.with_text, differing)):
            return False
    return True


def _by_id(located: Located, questions: Questions, findings: Findings) -> Matched:
    ids = [entry.text(located.field) for entry in located.entries]
    if unknown := [question for question in ids if question not in questions.history_of]:
        raise findings.fatal("", _unknown(unknown, questions.dataset))
    answered: dict[str, tuple[ResultEntry, Question]] = {}
    for entry, question in zip(located.entries, ids, strict=True):
        if question not in answered:
            answered[question] = entry, questions[question]
        elif is_copy(entry, answered[question][0]):
            answered[question] = answered[question][0].joined(entry), questions[question]
        else:
            findings.problem(entry.place, f"the id {quoted(question)} is repeated{_ANOTHER}")
    return Matched(list(answered.values()), located.field)


def _by_text(located: Located, questions: Questions, findings: Findings) -> Matched:
    options = [(entry, questions.with_text(entry.text(located.field))) for entry in located.entries]
    if unknown := [entry.text(located.field) for entry, found in options if not found]:
        if len(unknown) > _MOST_UNKNOWN * len(options):
            raise findings.fatal("", _unknown(unknown, questions.dataset))
        left_out = f"{len(unknown)} of its questions are not in {questions.dataset.label}, and are left out"
        findings.note("", f"{left_out}, such as {quoted(unknown[0])}.")
    certain = [(entry, found[0]) for entry, found in options if len(found) == 1]
    histories = Counter((entry.group, question.history) for entry, question in certain)
    has_unanswerable = any(not question.answerable for _, question in certain)
    answered: dict[str, tuple[ResultEntry, Question]] = {}
    previous = -1
    for entry, found in options:
        free = [each for each in found if each.id not in answered or is_copy(entry, answered[each.id][0])]
        if found and not free:
            text = quoted(entry.text(located.field))
            findings.problem(entry.place, f"the question {text} is repeated{_ANOTHER}")
        elif free:
            # A dataset may ask the same twice. The entry's copy of the key and its neighbours tell which is meant.
            ranked = [
                (
                    not _has_key(entry.fields.values(), each) if len(free) > 1 else False,
                    not histories[entry.group, each.history],
                    not (each.answerable or has_unanswerable),
                    each.id in answered,
                    (questions.position[each.id] - previous) % len(questions.position),
                )
                for each in free
            ]
            chosen = free[ranked.index(min(ranked))]
            whole = answered[chosen.id][0].joined(entry) if chosen.id in answered else entry
            answered[chosen.id], previous = (whole, chosen), questions.position[chosen.id]
    return Matched(list(answered.values()), located.field)


def _has_key(values: Iterable[object], question: Question) -> bool:
    return any(isinstance(value, str) and is_key(value, question) for value in values)


def _unknown(texts: Sequence[str], dataset: Dataset) -> str:
    example = f", such as {quoted(texts[0])}" if texts else ""
    return (
        f"it has entries that name no question of {dataset.label}{example}. Each needs a question's text, or its id, "
        f"like {quoted(dataset.index[0].id)}. Mend them, or name another dataset with --dataset."
    )
