"""The prompt files, which a user's folder replaces by name.

A file's leading `# version` line is not sent. `{name}` is a placeholder; all other braces are plain text.
"""

import codecs
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pytest_memorybench.core.dates import MONTHS, WEEKDAYS
from pytest_memorybench.core.errors import UsageError, unknown_name

MOST_BYTES = 100_000
_OURS = Path(__file__).parent
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]+)\}")
_VERSION_LINE = re.compile(r"\A# version\b.*\n")

RUBRICS = ("strict", "lenient", "temporal", "update", "preference", "rubric", "abstention")
# For each file: the placeholders that it must have, and those that it may have.
_FIELDS: dict[str, tuple[set[str], set[str]]] = {
    "answer": ({"context", "question"}, {"date"}),
    "judge": ({"gold", "reply"}, {"question", "date", "rubric"}),
    "checklist": ({"item", "reply"}, {"question"}),
    "ordering": ({"events", "line"}, set()),
    "context": ({"context", "gold"}, {"question", "date"}),
    **{name: (set(), set()) for name in RUBRICS},
}


@dataclass(frozen=True)
class Prompt:
    text: str

    def fill(self, **values: str) -> str:
        """Fill in one pass, so that no value is read as a template, and none can open or close this prompt's tags."""
        tags = "|".join(sorted(set(re.findall(r"</(\w+)>", self.text))))
        if tags:
            tag_start = re.compile(rf"<(?=[\s/]*(?:{tags})\b)", re.IGNORECASE)
            values = {name: tag_start.sub("&lt;", value) for name, value in values.items()}
        return _PLACEHOLDER.sub(lambda found: values[found[1]], self.text)


Prompts = Mapping[str, Prompt]


def load_prompts(folder: Path | None = None) -> Prompts:
    paths = {name: _OURS / f"{name}.txt" for name in _FIELDS}
    if folder is not None:
        paths.update(_replacements(folder))
    return {name: _read(name, path) for name, path in paths.items()}


def prompts_hash(prompts: Prompts, names: Iterable[str]) -> str:
    texts = "\0".join(f"{name}\0{prompts[name].text}" for name in sorted(names))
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
        if path.stem.lower() not in _FIELDS:
            raise unknown_name("prompt file", path.name, (f"{name}.txt" for name in _FIELDS))
    if not files:
        raise UsageError(f"The folder of prompts {folder} has no .txt file. Ours, to copy, are in {_OURS}.")
    return {path.stem.lower(): path for path in files}


def _read(name: str, path: Path) -> Prompt:
    try:
        if not path.is_file() or path.stat().st_size > MOST_BYTES:
            raise UsageError(f"The prompt {path} must be a file of at most {MOST_BYTES:,} bytes.")
        data = path.read_bytes()
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read the prompt {path} as UTF-8 text: {error}") from None
    text = _VERSION_LINE.sub("", re.sub(r"\r\n?", "\n", text)).strip()
    if not text:
        raise UsageError(f"The prompt {path} is empty.")
    _check_placeholders(text, path, *_FIELDS[name])
    return Prompt(text)


def _check_placeholders(text: str, path: Path, required: set[str], optional: set[str]) -> None:
    def listed(names: set[str]) -> str:
        return ", ".join(f"{{{name}}}" for name in sorted(names)) or "none"

    used = set(_PLACEHOLDER.findall(text))
    if unknown := used - required - optional:
        raise UsageError(f"The prompt {path} has {listed(unknown)}. Its placeholders: {listed(required | optional)}.")
    if missing := required - used:
        raise UsageError(f"The prompt {path} lacks {listed(missing)}.")
