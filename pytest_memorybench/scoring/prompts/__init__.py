"""The prompt files, which a user's folder replaces by name.

A file's leading `# version` line is not sent. `{name}` is a placeholder; all other braces are plain text.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pytest_memorybench.support.dates import MONTHS, WEEKDAYS
from pytest_memorybench.support.decoding import decode
from pytest_memorybench.support.errors import UsageError, unknown_name

MOST_BYTES = 100_000
_OURS = Path(__file__).parent
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]+)\}")
_VERSION_LINE = re.compile(r"\A# version\b.*\n")

RUBRICS = ("strict", "lenient", "temporal", "update", "preference", "rubric", "abstention")
# For each file: the placeholders that it must have, and those that it may have.
_FIELDS: dict[str, tuple[set[str], set[str]]] = {
    "answer": ({"context", "question"}, {"date"}),
    "speaker": ({"speaker", "memories"}, set()),
    "judge": ({"gold", "reply"}, {"question", "date", "rubric"}),
    "checklist": ({"item", "reply"}, {"question"}),
    "ordering": ({"events", "line"}, set()),
    "context": ({"context", "gold"}, {"question", "date"}),
    **{name: (set(), set()) for name in RUBRICS},
}
# Files that only a user gives. So is `answer.CATEGORY`, which replaces `answer` for that category's questions.
_OPTIONAL: dict[str, tuple[set[str], set[str]]] = {
    "system": (set(), {"context", "question", "date"}),
    "judge-system": (set(), set()),
}
_OF_CATEGORY = "answer."


@dataclass(frozen=True)
class PromptTemplate:
    text: str
    # A user's prompt asks for a form of reply of its own, on which no JSON schema is forced.
    is_ours: bool = True

    def fill(self, **values: str) -> str:
        """Fill in one pass, so that no value is read as a template, and none can open or close this prompt's tags."""
        tags = "|".join(sorted(set(re.findall(r"</(\w+)>", self.text))))
        if tags:
            tag_start = re.compile(rf"<(?=[\s/]*(?:{tags})\b)", re.IGNORECASE)
            values = {name: tag_start.sub("&lt;", value) for name, value in values.items()}
        return _PLACEHOLDER.sub(lambda found: values[found[1]], self.text)


Prompts = Mapping[str, PromptTemplate]


def load_prompts(folder: Path | None = None, answer: str | None = None, encoding: str | None = None) -> Prompts:
    """`answer` names a dataset's own answer prompt, which a user's `answer.txt` replaces like the usual one."""
    paths = {name: _OURS / f"{name}.txt" for name in _FIELDS}
    if answer:
        paths["answer"] = _OURS / "answers" / f"{answer}.txt"
    if folder is not None:
        paths.update(_replacements(folder))
    prompts = {name: _read(path, encoding) for name, path in paths.items()}
    # The memories and the question may stand in the system prompt instead.
    in_system = set(_PLACEHOLDER.findall(prompts["system"].text)) if "system" in prompts else set()
    for name, prompt in prompts.items():
        required, optional = (_FIELDS | _OPTIONAL)[name.partition(".")[0]]
        moved = required & in_system if name.startswith("answer") else set()
        _check_placeholders(prompt.text, paths[name], required - moved, optional | moved)
    return prompts


def answer_prompt(prompts: Prompts, category: str) -> PromptTemplate:
    return prompts.get(_OF_CATEGORY + category.lower(), prompts["answer"])


def prompted_categories(prompts: Prompts) -> list[str]:
    """The categories that have an answer prompt of their own, in lower case."""
    return [name.removeprefix(_OF_CATEGORY) for name in prompts if name.startswith(_OF_CATEGORY)]


def answering_hash(prompts: Prompts, by_speaker: bool) -> str:
    """A hash of every prompt that the answerer may see."""
    names = ["answer", "system", *(name for name in prompts if name.startswith(_OF_CATEGORY))]
    return prompts_hash(prompts, [*names, "speaker"] if by_speaker else names)


def prompts_hash(prompts: Prompts, names: Iterable[str]) -> str:
    texts = "\0".join(f"{name}\0{prompts[name].text}" for name in sorted(names) if name in prompts)
    return hashlib.sha256(texts.encode("utf-8")).hexdigest()[:16]


def written_day(time: datetime) -> str:
    """In English whatever the locale, and with the weekday, which "last Friday" needs."""
    return f"{WEEKDAYS[time.weekday()]} {time.day} {MONTHS[time.month - 1]} {time.year}"


def written_time(time: datetime) -> str:
    return f"{written_day(time)}, {time:%H:%M}" if time.hour or time.minute else written_day(time)


def date_line(asked: datetime | None) -> str:
    """The value of `{date}`."""
    return f"The question is asked on {written_time(asked)}." if asked else ""


def _replacements(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise UsageError(f"The folder of prompts {folder} does not exist. Ours, to copy, are in {_OURS}.")
    files = [path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".txt" and path.name[0] != "."]
    for path in files:
        if path.stem.lower() not in _FIELDS | _OPTIONAL and not path.stem.lower().startswith(_OF_CATEGORY):
            known = (*_FIELDS, *_OPTIONAL, f"{_OF_CATEGORY}CATEGORY")
            raise unknown_name("prompt file", path.name, (f"{name}.txt" for name in known))
    if not files:
        raise UsageError(f"The folder of prompts {folder} has no .txt file. Ours, to copy, are in {_OURS}.")
    return {path.stem.lower(): path for path in files}


def _read(path: Path, encoding: str | None = None) -> PromptTemplate:
    try:
        if not path.is_file() or path.stat().st_size > MOST_BYTES:
            raise UsageError(f"The prompt {path} must be a file of at most {MOST_BYTES:,} bytes.")
        text = decode(path.read_bytes(), path, encoding)
    except OSError as error:
        raise UsageError(f"Cannot read the prompt {path}: {error}") from None
    text = _VERSION_LINE.sub("", re.sub(r"\r\n?", "\n", text)).strip()
    if not text:
        raise UsageError(f"The prompt {path} is empty.")
    ours = _OURS / path.name.lower()
    return PromptTemplate(text, path == ours or (ours.is_file() and _read(ours).text == text))


def _check_placeholders(text: str, path: Path, required: set[str], optional: set[str]) -> None:
    def listed(names: set[str]) -> str:
        return ", ".join(f"{{{name}}}" for name in sorted(names)) or "none"

    used = set(_PLACEHOLDER.findall(text))
    if unknown := used - required - optional:
        raise UsageError(f"The prompt {path} has {listed(unknown)}. Its placeholders: {listed(required | optional)}.")
    if missing := required - used:
        raise UsageError(f"The prompt {path} lacks {listed(missing)}.")
