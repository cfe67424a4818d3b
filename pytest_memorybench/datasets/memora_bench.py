"""Memora: weeks of short chats in which a user adds, changes and withdraws things. It is unrelated to the provider."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pytest_memorybench.core.question import History, Question, ScoringRules
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.archives import RepositoryFile, check_digest, read_files, sources_in
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest, Pin
from pytest_memorybench.datasets.download import cached, ensure
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.history_cache import cached_histories
from pytest_memorybench.datasets.outline import digest_of
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import data_dir

LOADER_VERSION = 1
PERIODS = ("weekly", "monthly", "quarterly")
RULES = ScoringRules(gated=("recall@10", "recall@1k_tokens", "current_first", "accuracy"), answer_prompt="request")

_COMMIT = "a6493188efc836d6511ed5e4163fe3ba87da30ff"
# GitHub does not promise that an archive's bytes stay the same, so the files in it are hashed instead.
ARCHIVE = Pin(f"memora/Memora-{_COMMIT[:12]}.tar.gz", f"https://codeload.github.com/geniesinc/Memora/tar.gz/{_COMMIT}")
CONTENT_SHA256 = {"weekly": "921d5c6c8c141398d8e51e4e86d2d1df3d6623c4caa2eafcb306223efc59550e"}

ABOUT = About(
    summary="a week of chats with updates and deletions, for ten personas",
    licence="Apache 2.0",
    shareable=True,
    questions=150,
    variants={period: f"the {period} histories" for period in PERIODS},
    files={None: (ARCHIVE,)},
    is_cached=lambda period: bool(cached(ARCHIVE)) or _own_archive(period or PERIODS[0]).is_file(),
)

_ROLES = {"user_agent": "user", "ai_agent": "assistant"}
_EXPECTED = {"memory_presence": "yes", "forgetting_absence": "no"}


def _files_of(period: str | None) -> re.Pattern[str]:
    """Matches a file's period, its persona, and its name below the persona's folder."""
    names = r"conversations/session_\d+|evaluation_questions_[^/]+"
    return re.compile(rf"(?:^|/)({period or '|'.join(PERIODS)})/([^/]+)/({names})\.json\Z")


class _Marks(NamedTuple):
    """What the generator recorded about one session. It gives the evidence, and none of it is ingested."""

    # The turns that carry its operation.
    turns: list[Turn]
    # The values that it adds or updates, in lower case, each with the turns that state it.
    stated: dict[str, list[Turn]]


def open_dataset(request: DatasetRequest) -> Dataset:
    """Without a variant it is the weekly histories, or all that the user's own data holds."""
    period, sha256 = request.variant, None
    if request.data:
        sources = sources_in(request.data, _files_of(period))
    else:
        period = period or PERIODS[0]
        sources = [_own_archive(period) if _own_archive(period).is_file() else ensure(ARCHIVE)]
        request, sha256 = replace(request, variant=None if period == PERIODS[0] else period), CONTENT_SHA256.get(period)
    where = str(request.data or sources[0])
    key, encoding = ["memora-bench", LOADER_VERSION, period, sha256], request.encoding
    histories = cached_histories(sources, encoding, key, lambda: _read(sources, encoding, period, sha256, where), where)
    return from_histories(request, ABOUT, histories, loader_version=LOADER_VERSION, rules=RULES)


def _own_archive(period: str) -> Path:
    """One period's archive, which spares the download if the user has put it in the data folder."""
    return data_dir() / "memora" / f"{period}.tar.gz"


def _read(
    sources: Sequence[Path], encoding: str | None, period: str | None, sha256: str | None, where: str
) -> Iterator[History]:
    by_history: dict[tuple[int, str], dict[str, RepositoryFile]] = {}
    for file in read_files(sources, _files_of(period), "Memora"):
        own_period, persona, name = file.parts
        by_history.setdefault((PERIODS.index(own_period), persona), {})[name] = file
    if not by_history:
        raise UsageError(
            f"{where} holds no {period or 'PERIOD'}/PERSONA/conversations. Name Memora's archive or folder."
        )
    files = [file for history in by_history.values() for file in history.values()]
    found = digest_of(sorted((*file.parts[1:], hashlib.sha256(file.content).hexdigest()) for file in files))
    check_digest(found, sha256, where)
    for key in sorted(by_history):
        yield _history(list(by_history[key].values()), encoding)


def _history(files: list[RepositoryFile], encoding: str | None) -> History:
    period, name = files[0].parts[0], "-".join(files[0].parts[:2])
    chats = [file.parsed(encoding) for file in files if file.parts[2].startswith("conversations/")]
    probes = [file.parsed(encoding)["questions"] for file in files if not file.parts[2].startswith("conversations/")]
    if not probes:
        raise UsageError(f"{files[0].place}: its persona has no evaluation_questions file. Copy or fetch it again.")
    sessions, marks = [], {}
    # Some twenty sessions share each date, so their numbers give the order.
    for chat in sorted(chats, key=lambda chat: chat["session_id"].integer()):
        number = chat["session_id"].integer()
        messages = [message for message in chat["conversation"] if message["message"].optional_words()]
        turns = [_turn(message, f"s{number}:{position}") for position, message in enumerate(messages, 1)]
        if turns:
            sessions.append(Session(f"s{number}", chat["date"].date(), tuple(turns)))
            marked = [turn for turn, message in zip(turns, messages, strict=True) if message["share_memory"].flag()]
            marks[number] = _marks_of(chat, marked)
    questions = [
        _question(item, name, task, period, marks)
        for tasks in probes
        for task in tasks.mapping()
        for item in tasks[task]
    ]
    return History(name, tuple(sessions), tuple(questions))


def _turn(message: Field, turn_id: str) -> Turn:
    role = _ROLES.get(message["speaker"].words()) or message["speaker"].role()
    return Turn(turn_id, role, role, message["message"].words())


def _question(item: Field, history: str, task: str, period: str, marks: Mapping[int, _Marks]) -> Question:
    checks: dict[str, list[str]] = {"yes": [], "no": []}
    for check in item["evaluation"]["evaluation_questions"]:
        expected = check["expected_answer"].words().lower()
        if _EXPECTED.get(check["evaluation_type"].words()) != expected:
            raise check.error("expected a memory_presence check with yes, or a forgetting_absence check with no")
        checks[expected].append(check["evaluation_question"].words())
    if not any(checks.values()):
        raise item["evaluation"].error("it has no checks")
    cited = _evidence_sessions(item)
    for number in [number for number in cited if number not in marks]:
        raise item["memory_evidence"].error(f"the session {number} is missing", "Copy or fetch all the files.")
    return Question(
        id=f"{history}-{item['question_id'].words()}",
        history=history,
        category=task,
        text=item["question"].words(),
        time=item["question_date"].date(),
        evidence=tuple(turn.id for number in cited for turn in marks[number].turns),
        evidence_sessions=tuple(f"s{number}" for number in cited),
        stale_evidence=_stale_turns(item, marks),
        grading="checks",
        checklist=tuple(checks["yes"]),
        absent_checks=tuple(checks["no"]),
        tags=(f"{task}-{period}",),
    )


def _marks_of(session: Field, marked: list[Turn]) -> _Marks:
    details = session["operation_details"].value
    if session["operation"].value not in ("add", "update") or not isinstance(details, dict):
        return _Marks(marked, {})
    # A document is recorded whole at each change, so only the values that a turn spells out were said in it.
    document = _values(details.get("content_data"))
    stated = {value: [turn for turn in marked if value in turn.text.casefold()] for value in document}
    return _Marks(marked, stated | dict.fromkeys(_values(details.get("item")), marked))


def _evidence_sessions(item: Field) -> list[int]:
    """The shape of `memory_evidence` varies, and names sessions at any depth."""
    leaves = _leaves(item["memory_evidence"].value)
    return sorted({value for key, value in leaves if key in ("session_id", "session_history") and type(value) is int})


def _stale_turns(item: Field, marks: Mapping[int, _Marks]) -> tuple[str, ...]:
    """The turns that stated a value which was withdrawn later.

    A forgotten item names the session that withdraws it. That one is right to retrieve, so earlier ones are searched.
    """
    forgetting = item["forgetting_evidence"]
    current, still_true = _evidence_sessions(item), _values(item["memory_evidence"].value)
    stale = []
    for forgotten in [] if forgetting.absent else forgetting["forgotten_items"].optional_list():
        if forgotten["session_id"].absent:
            continue
        withdrawn, values = forgotten["session_id"].integer(), _values(forgotten["value"].value) - still_true
        for number, session in marks.items():
            if number < withdrawn and number not in current:
                stale += [turn.id for value in sorted(values) for turn in session.stated.get(value, ())]
    return tuple(dict.fromkeys(stale))


def _values(data: Any) -> set[str]:
    return {str(value).casefold() for _, value in _leaves(data) if type(value) in (str, int, float) and value != ""}


def _leaves(data: Any) -> Iterator[tuple[str, Any]]:
    """Each plain value, with the nearest key above it."""
    pending = [("", data)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(key, item) for item in value]
        else:
            yield key, value
