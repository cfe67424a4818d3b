"""FactConsolidation, from MemoryAgentBench: a long list of numbered facts, in which later ones replace earlier ones."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_memorybench.core.question import History, Question, ScoringRules
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.assemble import from_histories
from pytest_memorybench.datasets.base import HUB, About, Dataset, DatasetRequest, Pin
from pytest_memorybench.datasets.download import cached, ensure_any
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.history_cache import cached_histories
from pytest_memorybench.datasets.reading import is_parquet, parquet_is_readable, read_records, read_rows
from pytest_memorybench.support.errors import UsageError

LOADER_VERSION = 1
# Recall is perfect for a store that returns both facts of a conflict, so the headline is which of them comes first.
RULES = ScoringRules(gated=("current_first", "recall@10", "recall@1k_tokens", "accuracy"), answer_prompt="newest")
AGAINST_RULE_TAG = "older-fact-is-gold"

PARQUET = Pin(
    "memoryagentbench/Conflict_Resolution-00000-of-00001.parquet",
    f"{HUB}/datasets/ai-hyz/MemoryAgentBench/resolve/7ea066982b140a19337e17e60d45d4076e042faf"
    "/data/Conflict_Resolution-00000-of-00001.parquet",
    1_491_588,
    "24d5c3f09ce0ce15625cb9f8a98f44f0d864ca6c94d7b4ad04eb697ca3a5ff45",
)
# Other researchers' export of that file, which a base install can read.
EXPORT = Pin(
    "memoryagentbench/Conflict_Resolution.json",
    "https://raw.githubusercontent.com/DSAIL-Memory/EvoMemBench/aa4cea8fd936b76b2d3591d3ef897030617dc43a"
    "/In-Episode-Knowledge/INEP-KNOW/MemoryAgentBench/data/Conflict_Resolution.json",
    3_293_442,
    "d5168e94cba99744e35031c1e6419e6090d63978f5addc9163d56704a78c7acd",
)
ABOUT = About(
    summary="four lists of facts, in which later facts replace earlier ones",
    licence="MIT",
    shareable=True,
    questions=800,
    variants={size: f"only the list of {size} tokens" for size in ("6k", "32k", "64k", "262k")},
    files={None: (EXPORT,)},
    is_cached=lambda _: any(map(cached, _sources())),
)

_SOURCE = re.compile(r"factconsolidation_(sh|mh)_(\w+)")
_NUMBERED = re.compile(r"(\d{1,9})\. +(.+)")
# The authors send chunks of up to 4,096 tokens.
_SESSION_CHARS = 4096 * 4

# What a sentence says before its value. Two patterns are misspelt in the data.
_RELATIONS = [
    re.compile(pattern)
    for pattern in (
        r"The (?:author|capital|chairperson|chief executive officer|director|head coach|official language"
        r"|original language|origianl broadcaster) of (.+) is",
        r"The headquarters of (.+) is located in the city of",
        r"The type of music that (.+) plays is",
        r"The univeristy where (.+) was educated is",
        r"The company that produced (.+) is",
        r"The name of the current head of state in (.+) is",
        r"The name of the current head of the (.+) government is",
        r"(.+) (?:is a citizen of|is affiliated with the religion of|is associated with the sport of|is employed by"
        r"|is famous for|is located in the continent of|is married to|plays the position of|speaks the language of"
        r"|was (?:created|developed|founded|performed) by|was created in the country of|was written in the language of"
        r"|(?:was born|was founded|died|worked) in the city of|works in the field of)",
        r"(.+)'s child is",
        r"The (.+) is",
    )
]


class _NumberedFact(NamedTuple):
    number: int
    sentence: str
    # Known once the sentence has been matched with a question.
    value: str = ""

    @property
    def turn_id(self) -> str:
        return f"f{self.number}"


class _FactIndex:
    """Derives a single-hop question's evidence, which the dataset does not give, from the patterns of its sentences."""

    def __init__(self, facts: Sequence[_NumberedFact]) -> None:
        self._facts = facts

    def answering(self, question: str, answer: str) -> tuple[_NumberedFact | None, list[_NumberedFact]]:
        """The fact that answers the question, and those that give its subject and relation another value.

        It is the fact whose value is the answer and whose subject is in the question. Among several, the longest
        subject wins, then the relation that shares the most words with the question, then the newest.
        """
        ending, asked = f" {answer}.", question.casefold()
        candidates = []
        for fact in self._facts:
            if fact.sentence.endswith(ending):
                start = fact.sentence.removesuffix(ending)
                subject = next((found[1] for pattern in _RELATIONS if (found := pattern.fullmatch(start))), None)
                if subject and subject.casefold() in asked:
                    candidates.append((len(subject), len(_stems(start) & _stems(asked)), fact, f"{start} "))
        if not candidates:
            return None, []
        _, _, gold, start = max(candidates)
        rivals = [fact for fact in self._facts if fact.sentence.startswith(start) and fact.sentence != gold.sentence]
        return gold, [fact._replace(value=fact.sentence.removeprefix(start).removesuffix(".")) for fact in rivals]


def open_dataset(request: DatasetRequest) -> Dataset:
    path = _file_in(request.data) if request.data else ensure_any(_sources())
    key, encoding = ["factconsolidation", LOADER_VERSION, request.variant], request.encoding
    histories = cached_histories([path], encoding, key, lambda: _read(path, encoding, request.variant), str(path))
    return from_histories(request, ABOUT, histories, loader_version=LOADER_VERSION, rules=RULES)


def _sources() -> list[Pin]:
    return [EXPORT, *([PARQUET] if parquet_is_readable() else [])]


def _file_in(data: Path) -> Path:
    if not data.is_dir():
        return data
    found = sorted(path for path in data.rglob("Conflict_Resolution*") if path.suffix in (".json", ".gz", ".parquet"))
    if not found:
        raise UsageError(f"{data} holds no file of the split Conflict_Resolution. Name that file.")
    return found[0]


def _read(path: Path, encoding: str | None, wanted: str | None) -> Iterator[History]:
    """A size's single-hop and multi-hop rows have the same facts, and make one history."""
    by_size: dict[str, list[tuple[str, Field]]] = {}
    for row in read_rows(path, batch_size=1) if is_parquet(path) else read_records(path, encoding):
        source = row["metadata"]["source"]
        if (found := _SOURCE.fullmatch(source.words())) is None:
            raise source.error("this row is not of FactConsolidation", "Use the split Conflict_Resolution.")
        if wanted in (None, found[2]):
            by_size.setdefault(found[2], []).append((found[1], row))
    for size, rows in by_size.items():
        context = rows[0][1]["context"]
        facts = _facts(context)
        index = _FactIndex(facts)
        questions: list[Question] = []
        for hops, row in sorted(rows, key=lambda pair: pair[0] != "sh"):
            if row["context"].value != context.value:
                raise row["context"].error(f"the rows of the size {size} have different facts")
            questions += _questions(row, size, index if hops == "sh" else None)
        yield History(size, _sessions(facts), tuple(questions))


def _facts(context: Field) -> list[_NumberedFact]:
    lines = [_NUMBERED.fullmatch(line.strip()) for line in context.text().split("\n") if line.strip()]
    # The first line is a heading.
    if not lines[1:] or not all(lines[1:]):
        raise context.error("expected a heading, and then a numbered fact on each line")
    return [_NumberedFact(int(line[1]), line[2]) for line in lines if line]


def _sessions(facts: list[_NumberedFact]) -> tuple[Session, ...]:
    """A fact is a turn. It keeps its number, which is the only sign of its age."""
    chunks: list[list[Turn]] = []
    room = 0
    for fact in facts:
        text = f"{fact.number}. {fact.sentence}"
        if len(text) >= room:
            chunks.append([])
            room = _SESSION_CHARS
        chunks[-1].append(Turn(fact.turn_id, "user", "user", text))
        room -= len(text) + 1
    return tuple(Session(f"s{number}", None, tuple(turns)) for number, turns in enumerate(chunks, 1))


def _questions(row: Field, size: str, index: _FactIndex | None) -> Iterator[Question]:
    """`index` is None for multi-hop questions, whose evidence cannot be derived."""
    ids, texts, keys = list(row["metadata"]["qa_pair_ids"]), list(row["questions"]), list(row["answers"])
    if not len(ids) == len(texts) == len(keys):
        raise row.error(f"it has {len(texts)} questions, but {len(keys)} answers and {len(ids)} ids")
    category = "single-hop" if index else "multi-hop"
    for name, text, key in zip(ids, texts, keys, strict=True):
        answer, *others = [item.words() for item in key] or [key.words()]
        gold, rivals = index.answering(text.words(), answer) if index else (None, [])
        older = [fact for fact in rivals if gold and fact.number < gold.number]
        against_rule = len(older) < len(rivals)
        yield Question(
            id=name.words(),
            history=size,
            category=category,
            text=text.words(),
            answer=answer,
            accept=tuple(others),
            evidence=(gold.turn_id,) if gold else (),
            stale_evidence=() if against_rule else tuple(fact.turn_id for fact in older),
            traps=tuple(fact.value for fact in rivals),
            grading="substring",
            tags=(f"{category}-{size}", *([AGAINST_RULE_TAG] if against_rule else [])),
            # Facts in one chunk have nothing to do with each other.
            cluster=name.words(),
        )


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w{4,}", text.casefold())}
