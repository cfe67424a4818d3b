"""Scoring other harnesses' results files: one result for each system, beside its authors' own verdicts."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_memorybench.config.settings import Settings
from pytest_memorybench.core.question import Question
from pytest_memorybench.datasets.answer_files import AnswerFile, PublishedAnswer
from pytest_memorybench.datasets.answer_files.failures import is_failure
from pytest_memorybench.datasets.base import Dataset
from pytest_memorybench.engine.answering import checked_grader
from pytest_memorybench.engine.events import Unit
from pytest_memorybench.engine.rescoring import PUBLISHED, Rescoring, set_answer
from pytest_memorybench.engine.row_builder import blank_row, fill_search
from pytest_memorybench.engine.so_far import SoFar
from pytest_memorybench.models.runtime import Runtime
from pytest_memorybench.storage.folder import DISAGREEMENTS
from pytest_memorybench.storage.manifest import ProviderRecord, new_result_record
from pytest_memorybench.storage.rows import FullRow
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.text import one_line
from pytest_memorybench.support.wording import count, listed

_FIX = "Fill it in, or remove its entry to score the rest as a selection."
_NO_RETRIEVAL = "These answers came without what was retrieved, so there are no retrieval scores."


@dataclass
class _System:
    name: str
    answers: dict[str, PublishedAnswer] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def depths(self) -> list[int]:
        """How many memories each answer came with. Empty if the file holds none."""
        return [len(answer.memories) for answer in self.answers.values() if answer.memories is not None]


def from_files(files: Sequence[AnswerFile], dataset: Dataset, settings: Settings, runtime: Runtime) -> Rescoring:
    systems = _systems(files)
    grader = checked_grader(settings, "external", dataset.rules, runtime)
    notes, records = [file.reading for file in files], []
    # Deep enough that no memory is cut, and the same for all, so that they can be compared.
    k = max([settings.k, *(depth for system in systems for depth in system.depths)])
    notes += [_about_depth(system, k) for system in systems] if any(s.depths for s in systems) else [_NO_RETRIEVAL]
    if len(systems) < len(files):
        notes.append(f"No two of the files share a question, so they are scored as one result, {systems[0].name}.")
    for system in systems:
        record = new_result_record(dataset, system.name, ProviderRecord(), k, set(system.answers))
        record.answers, record.answer_details, record.warnings = grader.fingerprint, grader.details, system.warnings
        records.append(record)
        if missing := dataset.total - len(system.answers):
            lacks = f"{missing:,} of the dataset's {dataset.total:,} questions are missing"
            notes.append(f"{system.name} is a selection: {lacks}.")

    def rows() -> Iterator[FullRow]:
        for system in systems:
            histories = dict.fromkeys(entry.history for entry in dataset.index if entry.id in system.answers)
            for history in map(dataset.load, histories):
                so_far, unit = SoFar(history), Unit(dataset.label, system.name, history.id, 1)
                for question in (question for question in history.questions if question.id in system.answers):
                    tracer, answer = so_far.tracer_for(question), system.answers[question.id]
                    row = _filled(blank_row(unit, question, tracer), question, answer)
                    if row.state == "imported" and answer.memories is not None:
                        published = row.metrics
                        fill_search(row, answer.memories, tracer, k, dataset.rules)
                        row.metrics |= published
                        # The reply was made from these memories, so an empty search explains a wrong one.
                        row.shown = len(answer.memories)
                    yield row

    keys = [record.key for record in records]
    return Rescoring(records, rows(), dict.fromkeys(keys, grader), notes)


def _about_depth(system: _System, k: int) -> str:
    if not system.depths:
        return f"{system.name} came without what was retrieved, so it has no retrieval scores."
    least, most = min(system.depths), max(system.depths)
    held = f"{most:,}" if least == most else f"{least:,} to {most:,}"
    return f"{system.name} holds {held} memories for a question. A score at {k} counts them all."


def _systems(files: Sequence[AnswerFile]) -> list[_System]:
    """Group the files by system: one each, unless no two share a question, which makes them parts of one."""
    paths = [file.path.resolve() for file in files]
    if len(set(paths)) < len(paths):
        raise UsageError("A file is named twice. Name each once.")
    names = [re.sub(r"(?<=.)\.(?:jsonl?|ndjson|csv|tsv|xlsx)\b.*|\.gz$", "", file.path.name) for file in files]
    if len(files) > 1 and len({id_ for file in files for id_ in file.answers}) == sum(len(f.answers) for f in files):
        if len({answer.memories is None for file in files for answer in file.answers.values()}) > 1:
            files = [_without_memories(file) for file in files]
        joined = _System(names[0].rstrip("0123456789-_. ") or paths[0].parent.name or "answers")
        for file in files:
            joined.answers |= file.answers
            joined.warnings += file.warnings
        return [joined]
    if len(set(names)) < len(names):
        shared = Path(os.path.commonpath(paths))
        names = ["-".join(path.relative_to(shared).parts) for path in paths]
    return [_System(name, file.answers, file.warnings) for name, file in zip(names, files, strict=True)]


def _without_memories(file: AnswerFile) -> AnswerFile:
    answers = {id_: answer._replace(memories=None) for id_, answer in file.answers.items()}
    unscored = [f"{file.path.name}: its memories are not scored, since another part of the result has none."]
    return replace(file, answers=answers, warnings=file.warnings + unscored * (answers != file.answers))


def _filled(row: FullRow, question: Question, answer: PublishedAnswer) -> FullRow:
    """Put a published answer into its row. A blank or an error message is an outage, and not a wrong answer."""
    # MemoryCode's replies are published as the model gave them, and an empty one scores 0.
    if not answer.reply and question.grading != "code":
        row.error = f"The file's answer is blank. {_FIX}"
    elif is_failure(answer.reply, question):
        row.error = f"The file's answer is an error message, {one_line(answer.reply, 80)!r}. {_FIX}"
    else:
        row.state = "imported"
        set_answer(row, answer.reply)
    if row.answer is not None and answer.correct is not None:
        row.metrics[PUBLISHED] = float(answer.correct)
    return row


class Agreement:
    """Our verdicts beside those that the files' authors published, collected row by row."""

    def __init__(self) -> None:
        self.disagreements: list[dict[str, object]] = []
        # By result: the id, their verdict and ours, of each answer that counts in the overall score.
        self._verdicts: dict[str, list[tuple[str, bool, bool | None]]] = {}

    def add(self, row: FullRow) -> None:
        if PUBLISHED not in row.metrics or row.verdict is None or row.question is None:
            return
        theirs, ours = row.metrics[PUBLISHED] == 1, row.verdict.correct
        if row.in_overall:
            self._verdicts.setdefault(row.provider, []).append((row.id, theirs, ours))
        if ours is not None and ours != theirs:
            texts = {"question": row.question.text, "gold": row.question.answer, "answer": row.answer}
            verdicts = {"published": theirs, "ours": ours, "reason": row.verdict.reason}
            self.disagreements.append({"provider": row.provider, "id": row.id, **texts, **verdicts})

    def sentences(self) -> Iterator[str]:
        for name, verdicts in self._verdicts.items():
            published = f"{name}: its authors' verdicts give {_mean([theirs for _, theirs, _ in verdicts])}"
            both = [verdict for verdict in verdicts if verdict[2] is not None]
            if not both:
                yield f"{published}. Our judge scored none of these."
                continue
            ours = _mean([bool(ours) for _, _, ours in both])
            if len(both) < len(verdicts):
                ours += f", where theirs give {_mean([theirs for _, theirs, _ in both])}"
            differing = [(question, theirs) for question, theirs, mine in both if theirs != mine]
            accepted = sum(theirs for _, theirs in differing)
            how = (
                f"They differ on {len(differing):,}: only they accept {accepted:,}, and only we accept "
                f"{len(differing) - accepted:,}. {DISAGREEMENTS} has each: {listed([id_ for id_, _ in differing])}."
            )
            yield f"{published}, and ours {ours}. {how if differing else 'They agree on each.'}"


def _mean(verdicts: Sequence[bool]) -> str:
    return f"{sum(verdicts) / len(verdicts):.3f} on {count(len(verdicts), 'answer')}"
