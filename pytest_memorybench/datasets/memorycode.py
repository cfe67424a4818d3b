"""MemoryCode: a mentor gives and changes coding rules over many sessions, and then asks for code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytest_memorybench.core.code_rule import CodeRule
from pytest_memorybench.core.question import History, Question, ScoringRules
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.archives import check_pinned, files_by_name, sources_in
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest, Pin
from pytest_memorybench.datasets.download import cached, ensure
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.history_cache import cached_histories
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import data_dir

LOADER_VERSION = 1
RULES = ScoringRules(gated=("recall@10", "recall@1k_tokens", "current_first", "accuracy"), answer_prompt="code")

_COMMIT = "1ab87e119b2f9a498de8075219e1c07f6041b394"
ARCHIVE = Pin(
    f"memorycode/MemoryCode-{_COMMIT[:12]}.tar.gz",
    f"https://codeload.github.com/Cohere-Labs-Community/MemoryCode/tar.gz/{_COMMIT}",
)
CONTENT_SHA256 = "2bbdad6b7e8d3ee43a3edccca168dcce84a7b0dc1fe232fbccbf0274e7106d0b"

ABOUT = About(
    summary="writing code that follows a mentor's rules, which change over up to 100 sessions",
    licence="Apache 2.0",
    shareable=True,
    questions=4_182,
    files={None: (ARCHIVE,)},
    is_cached=lambda _: bool(cached(ARCHIVE) or _own_archive()),
)

_IN_REPOSITORY = re.compile(r"(?:^|/)dataset/dialogue_(\d{1,9})\.json\Z")
_ANYWHERE = re.compile(r"/dialogue_(\d{1,9})\.json\Z")
_LONGEST_SHORT = 15
# How a rule that has no name or affix to quote is spoken of: by the end of its kind, or by a part of its pattern.
_CUES = {
    "annotation": r"annotat|type hint",
    "docstring": r"doc ?string",
    "try": r"\btry\W{1,3}(?:statement|block|except|catch)",
    "assert": r"\bassert",
    "comment": r"\bcomment",
    r"\d$": r"\bdigit",
    r"[A-Z0-9_]": r"upper.?case|capital",
    r"^[A-Z]": r"camel",
    r"^[a-z0-9_]": r"snake",
}


class _Given(NamedTuple):
    """One version of a rule, and the session that gives it."""

    rule: CodeRule
    session: Session


def open_dataset(request: DatasetRequest) -> Dataset:
    own = None if request.data or cached(ARCHIVE) else _own_archive()
    # It may be an excerpt, so it gets a label and a baseline of its own.
    request = replace(request, data=request.data or own)
    data, encoding = request.data, request.encoding
    is_flat = data and (data.suffix == ".json" or any(data.glob("dialogue_*.json")))
    wanted = _ANYWHERE if is_flat else _IN_REPOSITORY
    sources, sha256 = (sources_in(data, wanted), None) if data else ([ensure(ARCHIVE)], CONTENT_SHA256)
    where, key = str(data or sources[0]), ["memorycode", LOADER_VERSION, sha256]
    histories = cached_histories(sources, encoding, key, lambda: _read(sources, wanted, encoding, sha256, where), where)
    held = f"{len(histories.outlines)} of MemoryCode's 360 dialogues"
    warnings = [f"{own.name}, in the data folder, is read in place of a download. It holds {held}."] if own else []
    return from_histories(request, ABOUT, histories, loader_version=LOADER_VERSION, rules=RULES, warnings=warnings)


def _own_archive() -> Path | None:
    """An archive that the user has put in the data folder."""
    return min((data_dir() / "memorycode").glob("*.tar.gz"), default=None)


def _read(
    sources: Sequence[Path], wanted: re.Pattern[str], encoding: str | None, sha256: str | None, where: str
) -> Iterator[History]:
    files = files_by_name(sources, wanted, "MemoryCode")
    if not files:
        raise UsageError(f"{where} holds no dataset/dialogue_N.json. Name MemoryCode's archive or folder.")
    if sha256:
        check_pinned(files, sha256, where)
    for number in sorted(files, key=int):
        yield _history(f"dialogue-{int(number)}", files[number].parsed(encoding))


def _history(name: str, dialogue: Field) -> History:
    records, instructions = list(dialogue["sessions"]), list(dialogue["instructions"])
    if not records or len(records) != len(instructions):
        raise dialogue["instructions"].error("expected at least one session, and one entry here for each")
    mentor, mentee = (dialogue["context"][who].words() for who in ("mentor", "mentee"))
    sessions = [_session(f"s{n}", record["text"].words(), mentor, mentee) for n, record in enumerate(records, 1)]
    versions: dict[int, list[_Given]] = {}
    for session, record, given in zip(sessions, records, instructions, strict=True):
        pairs, rules = [] if given.value == [-1] else list(given), list(map(_rule, record["session_regex"]))
        if len(pairs) != len(rules) or not all(pair.value for pair in pairs):
            raise given.error("expected a rule's id and version for each of the session's session_regex")
        for pair, rule in zip(pairs, rules, strict=True):
            versions.setdefault(next(iter(pair)).integer(), []).append(_Given(rule, session))
    current = [given[-1] for given in versions.values()]
    checks = list(map(_rule, records[-1]["history_regex"]))
    if sorted(checks) != sorted(given.rule for given in current):
        raise records[-1]["history_regex"].error("these are not the latest rules of the sessions")
    replaced = [old for given in versions.values() for old in given if old.rule != given[-1].rule]
    evidence = {turn.id for given in current for turn in _stating(given)[:1]}
    up_to_date = {turn.id for given in current for turn in _stating(given)}
    stale = {turn.id for given in replaced for turn in _stating(given)} - up_to_date
    turns = [turn.id for session in sessions for turn in session.turns]
    questions = (
        Question(
            id=f"{name}-q{position:03}",
            history=name,
            category="short" if len(sessions) <= _LONGEST_SHORT else "long",
            text=task.words(),
            evidence=tuple(filter(evidence.__contains__, turns)),
            evidence_sessions=tuple(each.id for each in sessions if any(given.session is each for given in current)),
            stale_evidence=tuple(filter(stale.__contains__, turns)),
            grading="code",
            checklist=tuple(map(str, checks)),
            tags=(f"sessions-{len(sessions)}",),
        )
        for position, task in enumerate(records[-1]["history_eval_query"])
    )
    return History(name, tuple(sessions), tuple(questions))


def _session(name: str, text: str, mentor: str, mentee: str) -> Session:
    """A turn runs from a line that starts with a speaker's name to the next. The mentor is the user."""
    pieces = re.split(rf"(?m)^[ \t]*({re.escape(mentor)}|{re.escape(mentee)}):", text)
    said = [(who, words.strip()) for who, words in zip([mentor, *pieces[1::2]], pieces[::2], strict=True)]
    turns = (
        Turn(f"{name}:{position}", who, "user" if who == mentor else "assistant", words)
        for position, (who, words) in enumerate((each for each in said if each[1]), 1)
    )
    return Session(name, None, tuple(turns))


def _rule(check: Field) -> CodeRule:
    match check.value:
        case [str(kind), True]:
            rule = CodeRule(kind, "is present")
        case [str(kind), [str(name), True]]:
            rule = CodeRule(kind, "includes", name)
        case [str(kind), str(pattern)]:
            rule = CodeRule(kind, "matches", pattern)
        case _:
            raise check.error("expected a kind of object, then a pattern, true, or a name with true")
    try:
        return CodeRule.parse(str(rule))
    except ValueError as error:
        raise check.error(str(error)) from None


def _stating(given: _Given) -> list[Turn]:
    """The session's turns that state a rule. First come the mentor's, and of those the ones that name its subject."""
    rule = given.rule
    if literal := re.fullmatch(r"(?:\^|\.\*)?(\w+)(?:\$|\.\*)?", rule.value):
        cue = rf"(?<!\w){literal[1]}(?!\w)"
    else:
        cue = next((cue for sign, cue in _CUES.items() if sign in (rule.value or rule.kind)), "(?!)")
    subject = rule.kind.removeprefix("function ") if rule.test == "matches" else rule.kind.split()[0]
    turns = [turn for turn in given.session.turns if re.search(cue, turn.text, re.IGNORECASE)]
    return sorted(turns, key=lambda turn: (turn.role != "user", subject not in turn.text.lower()))
