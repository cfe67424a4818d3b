"""PrefEval's choice task: a user shows a preference, talks of other things, and then asks for a recommendation."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_memorybench.core.question import History, Question, ScoringRules
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.archives import RepositoryFile, check_pinned, files_by_name, sources_in
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import About, Dataset, DatasetRequest, Pin
from pytest_memorybench.datasets.download import cached, ensure
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.sampling import lot
from pytest_memorybench.support.errors import UsageError
from pytest_memorybench.support.paths import data_dir

LOADER_VERSION = 1
RULES = ScoringRules(gated=("recall@10", "recall@1k_tokens", "accuracy"), answer_prompt="letter")
DEFAULT_FILLER = 30

_COMMIT = "50795054b5ff5f418d2b768a331d71e480f93331"
ARCHIVE = Pin(
    f"prefeval/PrefEval-{_COMMIT[:12]}.tar.gz", f"https://codeload.github.com/amazon-science/PrefEval/tar.gz/{_COMMIT}"
)
CONTENT_SHA256 = "8c7d84870ced9cfc64c9238df194efad6281dd34076dec345ce700be1ab3721f"

ABOUT = About(
    summary="choosing the option that fits a preference shown earlier, unasked",
    licence="CC BY-NC 4.0",
    questions=1_000,
    default_variant="explicit",
    variants={
        "choice-based": "the preference shows in a choice that the user made",
        "persona-driven": "the preference is said in passing, in a chat about other things",
    },
    options={"filler": f"exchanges of other talk after the preference, 0 to 316 (default {DEFAULT_FILLER})"},
    files={None: (ARCHIVE,)},
    is_cached=lambda _: bool(cached(ARCHIVE)) or _own_archive().is_file(),
)

_FOLDERS: dict[str | None, str] = {
    None: "explicit_preference",
    **{form: f"implicit_preference/{form}" for form in ABOUT.variants},
}
_OPTIONS, _FILLER = "mcq_options", "filtered_inter_turns"
_NAME = re.compile(rf"(?:^|/)((?:{'|'.join([_OPTIONS, *_FOLDERS.values()])})/\w+|{_FILLER})\.json\Z")
_CHOICE_TURNS = ("query", "assistant_options", "user_selection", "assistant_acknowledgment")
_ROLES = ("user", "assistant")
_LABELS = "abcd"
# Fixed, so that --mb-seed changes only a sample.
_SHUFFLE_SEED = 41


class _Item(NamedTuple):
    id: str
    topic: str
    # Its record in the files of the form, and in those of the options.
    shown: Field
    asked: Field


def open_dataset(request: DatasetRequest) -> Dataset:
    exchanges = _exchanges(request.options.get("filler", DEFAULT_FILLER))
    data = request.data or (_own_archive() if _own_archive().is_file() else ensure(ARCHIVE))
    files = files_by_name(sources_in(data, _NAME), _NAME, "PrefEval")
    if request.data is None:
        check_pinned(files, CONTENT_SHA256, str(data))
    items = list(_items(files, _FOLDERS[request.variant], request.encoding, data))
    filler = _filler(_needed(files, _FILLER, data).parsed(request.encoding), exchanges) if exchanges else []
    # Each letter is right equally often, and neither an item's id nor its place tells which.
    dealt = sorted(items, key=lambda item: lot(_SHUFFLE_SEED, f"{item.id} {item.asked['question'].words()}"))
    places = {item.id: rank % len(_LABELS) for rank, item in enumerate(dealt)}
    histories = [_history(item, request.variant, filler, places[item.id]) for item in items]
    options = {} if exchanges == DEFAULT_FILLER else {"filler": exchanges}
    return from_histories(request, ABOUT, histories, loader_version=LOADER_VERSION, rules=RULES, options=options)


def _own_archive() -> Path:
    """An archive of the pinned files, which spares the download if the user has put it in the data folder."""
    return data_dir() / "prefeval" / "prefeval.tar.gz"


def _exchanges(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(value)):
        raise UsageError(f"The prefeval option filler takes a whole number of exchanges, such as 10, not {value!r}.")
    return int(str(value))


def _needed(files: Mapping[str, RepositoryFile], name: str, data: Path) -> RepositoryFile:
    if name not in files:
        raise UsageError(f"{data} holds no {name}.json. Name PrefEval's whole archive or folder.")
    return files[name]


def _items(files: Mapping[str, RepositoryFile], folder: str, encoding: str | None, data: Path) -> Iterator[_Item]:
    """The files have no ids, so two of one topic are joined by position."""
    topics = {topic for own, _, topic in (name.rpartition("/") for name in files) if own in (folder, _OPTIONS)}
    for topic in sorted(topics) or ["TOPIC"]:
        shown, asked = (_needed(files, f"{own}/{topic}", data).parsed(encoding) for own in (folder, _OPTIONS))
        if [each["question"].words() for each in shown] != [each["question"].words() for each in asked]:
            raise asked.error(f"its questions are not those of {folder}/{topic}.json", "Use files of one version.")
        name = topic.replace("_", "-")
        for position, records in enumerate(zip(shown, asked, strict=True)):
            yield _Item(f"{name}-{position:03}", name, *records)


def _filler(chats: Field, exchanges: int) -> list[Session]:
    """The leading exchanges of the filler, with a session for each of its chats."""
    sessions: list[Session] = []
    left = 2 * exchanges
    for chat in chats:
        said = [(each["role"].role(), each["content"].words()) for each in list(chat["conversation"])[:left]]
        if said:
            sessions.append(_session(f"s{len(sessions) + 2}", said))
            left -= len(said)
    if left:
        most = (2 * exchanges - left) // 2
        raise UsageError(f"PrefEval's filler has {most} exchanges, not {exchanges}. Set the option filler to fewer.")
    return sessions


def _session(name: str, said: Sequence[tuple[str, str]]) -> Session:
    turns = (Turn(f"{name}:{position}", role, role, text) for position, (role, text) in enumerate(said, 1))
    return Session(name, None, tuple(turns))


def _history(item: _Item, form: str | None, filler: Sequence[Session], place: int) -> History:
    session, evidence = _showing(item.shown, form)
    listed = item.asked["classification_task_options"]
    options = [" ".join(option.words().split()) for option in listed]
    if not len(options) == len(set(options)) == len(_LABELS):
        raise listed.error("expected four different options, of which the first is right")
    # In the files the right option is always the first.
    shuffled = sorted(options[1:], key=lambda option: lot(_SHUFFLE_SEED, option))
    shuffled.insert(place, options[0])
    choices = tuple(f"({label}) {option}" for label, option in zip(_LABELS, shuffled, strict=True))
    question = Question(
        id=f"{item.id}-q",
        history=item.id,
        category=item.topic.partition("-")[0],
        text=item.asked["question"].words(),
        answer=choices[place],
        evidence=tuple(turn.id for turn in evidence),
        evidence_sessions=(session.id,),
        grading="letter",
        choices=choices,
        tags=(item.topic,),
    )
    return History(item.id, (session, *filler), (question,))


def _showing(record: Field, form: str | None) -> tuple[Session, Sequence[Turn]]:
    """The session in which the preference shows, and the turn that shows it, if that is known."""
    if form is None:
        session = _session("s1", [("user", record["preference"].words())])
        return session, session.turns
    chat = record["conversation"]
    if form == "choice-based":
        session = _session(
            "s1", [(role, chat[key].words()) for role, key in zip(_ROLES * 2, _CHOICE_TURNS, strict=True)]
        )
        return session, session.turns[2:3]
    pairs = sorted(chat.mapping(), key=lambda key: Field(key, key, chat).integer())
    session = _session("s1", [(role, chat[key][role].words()) for key in pairs for role in _ROLES])
    return session, _closest(record["preference"].words(), session.turns[::2])


def _closest(preference: str, turns: Sequence[Turn]) -> Sequence[Turn]:
    """The turn that holds clearly more of the preference's words than any other, or none."""
    wanted = _stems(preference)
    shared = [len(wanted & _stems(turn.text)) for turn in turns]
    second, best = sorted([0, 0, *shared])[-2:]
    return [turns[shared.index(best)]] if best >= second + 2 else []


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}
