"""LoCoMo: long conversations between two people, with questions in five categories."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from pytest_memorybench.core.question import History, Question, ScoringRules
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest, Pin
from pytest_memorybench.datasets.download import ensure
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.history_cache import cached_histories
from pytest_memorybench.datasets.reading import read_records

LOADER_VERSION = 1
RULES = ScoringRules(f1="locomo")
CATEGORIES = {"1": "multi-hop", "2": "temporal", "3": "open-domain", "4": "single-hop", "5": "adversarial"}
TIME_WORDS_TAG = "time-words"
CORRECTED_TAG = "corrected"

_DATA = Pin(
    "locomo/locomo10.json",
    "https://raw.githubusercontent.com/snap-research/locomo/3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json",
    2_805_274,
    "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4",
)
_AUDIT = Pin(
    "locomo/errors.json",
    "https://raw.githubusercontent.com/dial481/locomo-audit/9493fb4b4af4256ed17a18e8fd0b3cfdeec29539/errors.json",
    150_552,
    "f298ef46263fada20688a1d672be37d4f488c6da3b19343eea55ae5c1b5fe55e",
)
ABOUT = About(
    summary="ten long conversations between two people",
    licence="CC BY-NC 4.0",
    questions=1986,
    variants={
        "audited": "with 156 published corrections to answers and evidence",
        "summaries": "ingests each session's summary in place of its turns",
    },
    files={None: (_DATA,), "audited": (_DATA, _AUDIT)},
)
_SUMMARY_RULES = replace(RULES, gated=("content_hit@5", "accuracy"), found="content_hit@5")

_SESSION_KEY = re.compile(r"session_(\d{1,9})")
_TIME_WORDS = re.compile(r"\b(when|how\s+long|before|after)\b", re.IGNORECASE)

# For reading the audit.
_TARGET = re.compile(r"locomo_(\d{1,9})_qa(\d{1,9})")
_DRIFT = "The audit fits the pinned LoCoMo file only: use that file, or leave out the variant."
_ABOUT_THE_KEY = r"\bD\d+:\d+|\b(?:transcript|evidence|golden|question|citation|stated)\b"
_ASIDE = re.compile(r" ?\(([^()]*)\)")
_REMARK = re.compile(rf"{_ABOUT_THE_KEY}|^(?:but|per)\b|\b(?:says|not|is)\b", re.IGNORECASE)
# "(not Jolene)" denies the question's premise, so the sentence around it does not answer it.
_COMMENT = re.compile(
    rf"{_ABOUT_THE_KEY}|\b(?:not|cannot|never|unclear|unknown|uncertain|unspecified|contradictory)\b", re.IGNORECASE
)
_FIRST_STATEMENT = re.compile(r"; |\. (?=[A-Z])|, (?:though|depending)\b")
_CONFIRMS = re.compile(r"\banswer\b[^,;.]{0,40}\bis correct\b", re.IGNORECASE)

_TURN_ID = re.compile(r"D:?(\d{1,9}):(\d{1,9})", re.IGNORECASE)
# Told of each evidence string that names no turn: its place, and the string.
_OnDropped = Callable[[Field, str], object]


def open_dataset(request: DatasetRequest) -> Dataset:
    path = request.data or ensure(ABOUT.pins(None)[0])
    if request.data is None and request.variant is None:
        # Each worker then parses only the conversations that it is given.
        cache = cached_histories(
            [path], None, ["locomo", LOADER_VERSION], lambda: parse_samples(read_records(path)), str(path)
        )
        return from_histories(request, ABOUT, cache, loader_version=LOADER_VERSION, rules=RULES)
    samples = list(_samples(read_records(path, request.encoding)))
    dropped: list[str] = []
    histories = parse_samples(samples, lambda _, cited: dropped.append(cited))
    rules, notes = RULES, {"evidence_that_names_no_turn": len(dropped)}
    if request.variant == "audited":
        histories, notes = _apply_audit(histories, read_records(ensure(ABOUT.pins("audited")[1]))), {}
    elif request.variant == "summaries":
        histories, rules = list(map(_summarised, histories, samples)), _SUMMARY_RULES
    return from_histories(request, ABOUT, histories, loader_version=LOADER_VERSION, rules=rules, notes=notes)


def parse_samples(samples: Iterable[Field], on_dropped: _OnDropped | None = None) -> list[History]:
    histories = []
    for sample in _samples(samples):
        name = sample["sample_id"].words()
        sessions = _sessions(sample["conversation"])
        turns = {turn.id for session in sessions for turn in session.turns}
        questions = [
            _question(item, f"{name}-q{position:03d}", name, _read_evidence(item["evidence"], turns, on_dropped))
            for position, item in enumerate(sample["qa"])
        ]
        histories.append(History(name, sessions, tuple(questions)))
    return histories


def _samples(records: Iterable[Field]) -> Iterator[Field]:
    """The records, with those of mem0's flat copy put back into LoCoMo's layout."""
    for record in records:
        if record.mapping() and all(map(str.isdecimal, record.mapping())):
            yield from (_unflattened(record[name], name) for name in record.mapping())
        else:
            yield record


def _unflattened(sample: Field, name: str) -> Field:
    """Neighbouring turns with the same time make a session, and are numbered as LoCoMo numbers them."""
    turns = list(sample["conversation"])
    speakers = list(dict.fromkeys(turn["speaker"].words() for turn in turns))
    conversation: dict[str, object] = {"speaker_b": speakers[1] if len(speakers) > 1 else "nobody"}
    for number, (time, run) in enumerate(itertools.groupby(turns, lambda turn: turn["timestamp"].date()), 1):
        conversation[f"session_{number}_date_time"] = time and time.isoformat()
        conversation[f"session_{number}"] = [
            {**turn.mapping(), "text": turn["text"].text(), "dia_id": f"D{number}:{n}"} for n, turn in enumerate(run, 1)
        ]
    sample.value = {"sample_id": name, "conversation": conversation, "qa": [q.value for q in sample["question"]]}
    return sample


def _sessions(conversation: Field) -> tuple[Session, ...]:
    numbered = sorted((int(found[1]), key) for key in conversation.mapping() if (found := _SESSION_KEY.fullmatch(key)))
    second_speaker = conversation["speaker_b"].words()
    sessions = []
    for _, key in numbered:
        if turns := tuple(_turn(item, second_speaker) for item in conversation[key]):
            sessions.append(Session(key, conversation[f"{key}_date_time"].date(), turns))
    if all(session.time for session in sessions):
        sessions.sort(key=lambda session: str(session.time))
    return tuple(sessions)


def _turn(item: Field, second_speaker: str) -> Turn:
    speaker, text = item["speaker"].words(), item["text"].text().strip()
    if caption := item["blip_caption"].optional_words():
        text = f"{text} [image: {caption}]".lstrip()
    return Turn(item["dia_id"].words(), speaker, "assistant" if speaker == second_speaker else "user", text)


def _question(item: Field, question_id: str, history: str, evidence: tuple[str, ...]) -> Question:
    text, category = item["question"].words(), _category(item["category"])
    ordinary = category != "adversarial"
    trap = item["adversarial_answer"].optional_words()
    key = item["answer"]
    # A list holds accepted answers, any one of which is right.
    first, *others = (isinstance(key.value, list) and list(key)) or [key]
    return Question(
        id=question_id,
        history=history,
        category=category,
        text=text,
        answer=first.words() if ordinary else first.optional_words(),
        accept=tuple(other.words() for other in others),
        evidence=evidence,
        answerable=ordinary,
        in_overall=ordinary,
        traps=(trap,) if trap else (),
        # Like `overall`, the slice leaves out adversarial questions.
        tags=(TIME_WORDS_TAG,) if ordinary and _TIME_WORDS.search(text) else (),
    )


def _category(field: Field) -> str:
    """One of LoCoMo's numbers, or any name."""
    name = field.words().removesuffix(".0")
    if name.lstrip("-").isdecimal() and name not in CATEGORIES:
        raise field.error(f"there is no category {name}", "Use 1 to 5, or a name.")
    return CATEGORIES.get(name, name)


def _summarised(history: History, sample: Field) -> History:
    """Replace each session's turns by its summary. Evidence is dropped, since a summary may leave it out."""
    sessions = []
    for session in history.sessions:
        text = sample["session_summary"][f"{session.id}_summary"].words()
        sessions.append(replace(session, turns=(Turn(f"{session.id}:summary", "Summary", "user", text),)))
    return History(history.id, tuple(sessions), tuple(replace(q, evidence=()) for q in history.questions))


def _apply_audit(histories: list[History], corrections: Iterable[Field]) -> list[History]:
    """The histories with the corrections of Penfield Labs' audit of the answer key."""
    questions = [list(history.questions) for history in histories]
    turns = [{turn.id for session in history.sessions for turn in session.turns} for history in histories]
    for entry in corrections:
        name = entry["question_id"].words()
        target = _TARGET.fullmatch(name)
        if not target or int(target[1]) >= len(questions) or int(target[2]) >= len(questions[int(target[1])]):
            raise entry.error(f"the data has no question for the correction {name!r}", _DRIFT)
        sample, position = int(target[1]), int(target[2])
        questions[sample][position] = _corrected(questions[sample][position], entry, turns[sample])
    return [replace(history, questions=tuple(fixed)) for history, fixed in zip(histories, questions, strict=True)]


def corrected_answer(correction: str, original: str | None) -> str | None:
    """The answer in an auditor's note, without its remarks. None where the note is only a comment."""
    if _CONFIRMS.search(correction):
        return original
    bare = _ASIDE.sub(lambda aside: "" if _is_remark(aside[1]) else aside[0], correction)
    statement = _FIRST_STATEMENT.split(bare)[0].strip()
    if statement.count("(") != statement.count(")"):
        statement = statement.rpartition("(")[0].strip()
    return None if _COMMENT.search(statement) else statement or None


def _is_remark(aside: str) -> bool:
    return _REMARK.search(aside) is not None and not aside.startswith("not ")


def _corrected(question: Question, entry: Field, turns: set[str]) -> Question:
    for key, ours in (("question", question.text), ("golden_answer", question.answer)):
        if entry[key].words() != ours:
            raise entry[key].error(f"the audit has {entry[key].words()!r}, but {question.id} has {ours!r}", _DRIFT)

    def refuse(cited: Field, turn: str) -> None:
        raise cited.error(f"the conversation of {question.id} has no turn {turn!r}", _DRIFT)

    citation_only = entry["error_type"].words() == "WRONG_CITATION"
    answer = question.answer if citation_only else corrected_answer(entry["correct_answer"].words(), question.answer)
    evidence = _read_evidence(entry["correct_evidence"], turns, refuse)
    fixed = replace(question, answer=answer, evidence=evidence, tags=(*question.tags, CORRECTED_TAG))
    if answer is None:
        # Such a comment says that the premise is false, or that the conversation does not settle the matter.
        return replace(fixed, answerable=False, traps=(entry["golden_answer"].words(),))
    return fixed


def _read_evidence(cited: Field, turns: Collection[str], on_dropped: _OnDropped | None = None) -> tuple[str, ...]:
    """Distinct turn ids. A string may hold several, with stray colons or zeros; what names no turn is dropped."""
    found = []
    for item in [cited] if isinstance(cited.value, (str, int)) else cited.optional_list():
        text = item.text().strip()
        for part in [text] if text in turns else re.findall(r"[^\s;,]+", text):
            numbers = _TURN_ID.fullmatch(part)
            turn = f"D{int(numbers[1])}:{int(numbers[2])}" if numbers and part not in turns else part
            if turn in turns:
                found.append(turn)
            elif on_dropped:
                on_dropped(item, part)
    return tuple(dict.fromkeys(found))
