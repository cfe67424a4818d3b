"""HotpotQA: questions that need two of ten Wikipedia paragraphs. A paragraph is a session of one turn."""

import html
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_memorybench.core.question import History, Question, ScoringRules
from pytest_memorybench.core.types import Session, Turn
from pytest_memorybench.datasets.assemble import IndexedHistories, from_histories
from pytest_memorybench.datasets.base import HUB, About, Dataset, DatasetRequest, Pin
from pytest_memorybench.datasets.download import cached, ensure_any
from pytest_memorybench.datasets.fields import Field
from pytest_memorybench.datasets.history_cache import cached_histories
from pytest_memorybench.datasets.outline import digest_of
from pytest_memorybench.datasets.reading import is_parquet, parquet_is_readable, read_records, read_rows

LOADER_VERSION = 1
# With ten paragraphs in all, a score at 10 says nothing.
RULES = ScoringRules(
    gated=("support_both@5", "recall@5", "recall@1k_tokens", "content_hit@5", "accuracy"),
    found="recall_all@5",
    f1="hotpotqa",
    count_supports=True,
)
ORIGINAL = Pin(
    "hotpotqa/hotpot_dev_distractor_v1.json",
    "http://curtis.ml.cmu.edu/datasets/hotpot/hotpot_dev_distractor_v1.json",
    46_320_117,
    "4e9ecb5c8d3b719f624d66b60f8d56bf227f03914f5f0753d6fa1b359d7104ea",
)
# Other researchers' copies, which a base install can read. The first is the original byte for byte.
COPIES = (
    replace(
        ORIGINAL, url=f"{HUB}/datasets/RAGLAB/data/resolve/main/eval_datasets/HotPotQA/hotpot_dev_distractor_v1.json"
    ),
    Pin(
        "hotpotqa/hotpot_dev_distractor_v1.copy.json",
        f"{HUB}/datasets/namlh2004/hotpotqa/resolve/7e54db4656209750ff487f6fdf8e39a66dba136b"
        "/hotpot_dev_distractor_v1.json",
        sha256="e3da074df24e8369009918aa5cdbdd254dadcde4c63f7569d36afd6f2268caa8",
    ),
)
PARQUET = Pin(
    "hotpotqa/validation-00000-of-00001.parquet",
    f"{HUB}/datasets/hotpotqa/hotpot_qa/resolve/1908d6afbbead072334abe2965f91bd2709910ab"
    "/distractor/validation-00000-of-00001.parquet",
    27_452_575,
    "c20b638ca82b21d04fe12e14ff417ad05153d4d215a65de54497fca4e972f7c6",
)
ABOUT = About(
    summary="multi-hop questions over ten Wikipedia paragraphs each",
    licence="CC BY-SA 4.0",
    shareable=True,
    questions=7405,
    variants={"gold-only": "one history that pools the supporting facts of the chosen questions"},
    files={None: (ORIGINAL,)},
    is_cached=lambda _: any(map(cached, _sources())),
)
_POOL = "pool"


def open_dataset(request: DatasetRequest) -> Dataset:
    path = request.data or ensure_any(_sources())
    gold_only, encoding = request.variant == "gold-only", request.encoding
    histories = cached_histories(
        [path], encoding, ["hotpotqa", LOADER_VERSION, gold_only], lambda: _read(path, encoding, gold_only), str(path)
    )
    dataset = from_histories(request, ABOUT, histories, loader_version=LOADER_VERSION, rules=RULES)
    if not gold_only:
        return dataset
    # Here a sample decides what is ingested, which makes it another dataset.
    sampled = len(dataset.index) < dataset.total
    return from_histories(
        replace(request, sample=None, histories=None),
        ABOUT,
        [_pool(histories, [entry.history for entry in dataset.index])],
        loader_version=LOADER_VERSION,
        rules=RULES,
        options={"sample": len(dataset.index), "seed": request.seed} if sampled else {},
        notes=dataset.notes,
    )


def _sources() -> list[Pin]:
    """In the order to try them. The authors' host comes last, as it no longer answers."""
    return [*COPIES, *([PARQUET] if parquet_is_readable() else []), ORIGINAL]


def _read(path: Path, encoding: str | None, gold_only: bool) -> Iterator[History]:
    for record in read_rows(path, batch_size=64) if is_parquet(path) else read_records(path, encoding):
        name = record["id" if record["_id"].absent else "_id"].words()
        paragraphs = [(title, [s.text() for s in text]) for title, text in _pairs(record["context"], "sentences")]
        supports = _supports(record, [title for title, _ in paragraphs])
        sessions = [
            _facts(position, title, sentences, supports[position])
            if gold_only
            else _paragraph(position, title, sentences)
            for position, (title, sentences) in enumerate(paragraphs)
            if position in supports or not gold_only
        ]
        question = Question(
            id=name,
            history=name,
            category=record["type"].words(),
            text=record["question"].words(),
            answer=record["answer"].words(),
            evidence=tuple(_turn_id(position) for position in supports),
        )
        yield History(name, tuple(sessions), (question,))


def _pairs(field: Field, second: str) -> list[tuple[str, Field]]:
    """Titles with their values: a list of pairs in the original, two parallel lists on Hugging Face."""
    if isinstance(field.value, dict):
        titles, values = list(field["title"]), list(field[second])
        if len(titles) != len(values):
            raise field.error(f"'title' and {second!r} differ in length")
        return [(title.words(), value) for title, value in zip(titles, values, strict=True)]
    pairs = [list(pair) for pair in field]
    if any(len(pair) != 2 for pair in pairs):
        raise field.error("each item must be a pair of a title and a value")
    return [(title.words(), value) for title, value in pairs]


def _supports(record: Field, titles: list[str]) -> dict[int, set[int]]:
    """The position of each supporting paragraph, with those of its supporting sentences."""
    supports: dict[int, set[int]] = {}
    for title, sentence in _pairs(record["supporting_facts"], "sent_id"):
        if title not in titles:
            raise sentence.error(
                f"the paragraph {title!r} is not in the context", "Use a file of the distractor setting."
            )
        supports.setdefault(titles.index(title), set()).add(sentence.integer())
    return supports


def _turn_id(position: int) -> str:
    return f"p{position + 1}:1"


def _paragraph(position: int, title: str, sentences: list[str]) -> Session:
    text = " ".join(filter(None, map(str.strip, sentences)))
    return Session(f"p{position + 1}", None, (Turn(_turn_id(position), html.unescape(title), "user", text),))


def _facts(position: int, title: str, sentences: list[str], cited: set[int]) -> Session:
    """The supporting sentences alone; the whole paragraph where none of those cited exists."""
    kept = [text for number, text in enumerate(sentences) if number in cited and text.strip()]
    return _paragraph(position, title, kept or sentences)


def _pool(histories: IndexedHistories, chosen: list[str]) -> History:
    """Questions that cite the same sentences share one paragraph. They are ordered by hash, which gives no hint."""
    asked = []
    for history in map(histories.load, chosen):
        facts = {turn.id: (turn.speaker, turn.text) for session in history.sessions for turn in session.turns}
        asked += [(question, [facts[turn] for turn in question.evidence]) for question in history.questions]
    pooled = sorted({fact for _, cited in asked for fact in cited}, key=digest_of)
    sessions = [Session(f"p{n + 1}", None, (Turn(_turn_id(n), t, "user", text),)) for n, (t, text) in enumerate(pooled)]
    ids = {fact: _turn_id(position) for position, fact in enumerate(pooled)}
    questions = [
        replace(question, history=_POOL, evidence=tuple(dict.fromkeys(ids[fact] for fact in cited)))
        for question, cited in asked
    ]
    return History(_POOL, tuple(sessions), tuple(questions))
