"""Taking out of a request what changes from run to run, and putting this run's values back into a recorded reply."""

import functools
import hashlib
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timezone
from typing import Any, NamedTuple

from pytest_memorybench.recordings.written_dates import WrittenDate, field_of, find_dates

# Each begins with a rare character, which makes the search fast. The number says how far before it the text starts.
_IDENTIFIERS = [
    ("namespace", 0, re.compile(r"mb[-_]?[0-9a-f]{14}[-_]?[0-9a-f]{8}")),
    ("uuid", 8, re.compile(r"-(?<=[0-9a-fA-F]{8}-)(?:[0-9a-fA-F]{4}-){3}[0-9a-fA-F]{12}")),
    ("uuid", 12, re.compile(r"[13-7](?<=[0-9a-f]{13})(?<![0-9a-f]{14})[0-9a-f]{3}[89ab][0-9a-f]{15}(?![0-9a-f])")),
    ("epoch", 0, re.compile(r"[12](?<![\d.]{2})\d{9}(?:\d{3}|\.\d+)?(?!\d)")),
]
_OPENER = "<<mb:"
_PLACEHOLDER = re.compile(r"<<mb:([a-zA-Z%-]*)(\d*)>>")
_SHORTEST_VOLATILE = 8
# Shorter declared text is taken for an echo only where the reply matches the pattern too.
_SHORTEST_ECHO = 6
_CLOCK_SKEW_SECONDS = 3600
_SIGNED = ("thinking", "redacted_thinking", "thinking_delta", "signature_delta")


class _Span(NamedTuple):
    start: int
    end: int
    kind: str
    date: WrittenDate | None = None


def digest(value: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:length]


class Clock:
    """The days that this process has seen on its clock, in local time and in UTC."""

    def __init__(self) -> None:
        self.started = time.time()
        self._days: frozenset[date] = frozenset()
        self.days()

    def days(self) -> frozenset[date]:
        self._days |= {date.today(), datetime.now(timezone.utc).date()}
        return self._days

    def has_shown(self, epoch: str) -> bool:
        return self.started - _CLOCK_SKEW_SECONDS <= int(epoch[:10]) <= time.time() + _CLOCK_SKEW_SECONDS


class Masker:
    """Knows what is volatile in the calls of one history."""

    def __init__(self, clock: Clock, ignore: Sequence[str]) -> None:
        self.clock = clock
        self.ignore = [re.compile(pattern) for pattern in ignore]
        # What is the same in every run, because the dataset or a recorded reply holds it.
        self.fixed_uuids: set[str] = set()
        self.fixed_days: set[date] = set()

    def learn(self, texts: Iterable[str], times: Iterable[datetime | None]) -> None:
        """Note what the provider is about to be given."""
        for moment in filter(None, times):
            self.fixed_days |= {moment.date(), moment.astimezone(timezone.utc).date()}
        text = "\n".join(texts)
        self.fixed_uuids |= {_bare(text[span.start : span.end]) for span in _scan(text) if span.kind == "uuid"}
        self.learn_days(text)

    def learn_days(self, text: str) -> None:
        self.fixed_days |= {day for span in _scan(text) if span.date for day in span.date.readings}

    def spans(self, text: str) -> Iterator[_Span]:
        """What may be volatile, in order and without overlap."""
        declared = [_Span(*found.span(), "ignored") for p in self.ignore for found in p.finditer(text) if found[0]]
        done = 0
        for span in sorted([*declared, *_scan(text)], key=lambda span: (span.start, -span.end)):
            if span.start >= done and self._is_volatile(span, text):
                done = span.end
                yield span
            elif span.kind == "ignored" and span.end > done:
                yield span._replace(start=done)
                done = span.end

    def _is_volatile(self, span: _Span, text: str) -> bool:
        if span.kind == "uuid":
            return _bare(text[span.start : span.end]) not in self.fixed_uuids
        return span.kind != "epoch" or self.clock.has_shown(text[span.start : span.end])


class Masked:
    """One request, with what was taken out of it.

    Its `key` leaves out every date. A recording names those that were the clock's, and has a hash of the others, so
    it also fits on a day that happens to be one of the dataset's dates.
    """

    def __init__(self, masker: Masker, body: Mapping[str, Any], earlier: "Masked | None" = None) -> None:
        """`earlier` is a request that the server remembers, and that the reply may therefore echo."""
        self._masker, self._body = masker, body
        self._today = masker.clock.days()
        self._values: dict[str, list[str]] = {k: list(v) for k, v in earlier._values.items()} if earlier else {}
        # By position among the dates: "" for the clock's, and a hash for one that may as well be the dataset's.
        self.clock: dict[int, str] = {}
        self._dates: list[str] = []
        self.key = digest(_rewritten(body, self._mask, sort=True))
        self.dates = self._other_dates(self.clock)

    def fits(self, dates: str, clock: Mapping[int, str]) -> bool:
        """Whether a recorded request with the same key had the same dates, apart from the clock's."""
        same = (
            n in self.clock or [held] == [digest(d, 8) for d in self._dates[n : n + 1]] for n, held in clock.items()
        )
        return all(same) and self._other_dates(clock) == dates

    def shown(self) -> dict[str, Any]:
        """The request as it is compared, for a person to read."""

        def show(span: _Span, value: str) -> str:
            if span.date:
                return "<today>" if self._today & span.date.readings.keys() else value
            numbered = span.kind in ("uuid", "namespace")
            return f"<{span.kind} {self._values[span.kind].index(value) + 1}>" if numbered else f"<{span.kind}>"

        return dict(_rewritten(self._body, lambda text: self._replaced(text, show), sort=True))

    def hide(self, reply: Any) -> Any:
        """The reply as it is stored."""
        return _rewritten(reply, self._hide)

    def restore(self, stored: Any) -> Any:
        return _rewritten(stored, self._restore, spare_signed=False)

    def _replaced(self, text: str, replacement: Callable[[_Span, str], str]) -> str:
        if len(text) < _SHORTEST_VOLATILE and not self._masker.ignore:
            return text
        spans = self._masker.spans(text)
        return _spliced(text, ((s.start, s.end, replacement(s, text[s.start : s.end])) for s in spans))

    def _mask(self, text: str) -> str:
        return self._replaced(text, self._take_out)

    def _take_out(self, span: _Span, value: str) -> str:
        values = self._values.setdefault(span.kind, [])
        if span.kind in ("uuid", "namespace"):
            if value not in values:
                values.append(value)
            return _placeholder(span.kind, values.index(value))
        # These are not numbered in the key: two of them may be equal in one run by chance.
        values.append(value)
        if span.date:
            if today := self._today & span.date.readings.keys():
                self.clock[len(self._dates)] = digest(value, 8) if today & self._masker.fixed_days else ""
            self._dates.append(value)
        return _placeholder(span.kind)

    def _other_dates(self, clock: Mapping[int, str]) -> str:
        others = [value for position, value in enumerate(self._dates) if position not in clock]
        return digest(others, 8) if others else ""

    def _hide(self, text: str) -> str:
        hidden = self._replaced(text.replace(_OPENER, _placeholder("")), self._hide_echo)
        for position, value in enumerate(self._values.get("ignored", ())):
            if len(value) >= _SHORTEST_ECHO and value in hidden:
                # The first alternative passes over the placeholders that are there already.
                echo = re.compile(rf"({_PLACEHOLDER.pattern})|(?<!\w){re.escape(value)}(?!\w)")
                found = (match for match in echo.finditer(hidden) if not match[1])
                hidden = _spliced(hidden, ((*match.span(), _placeholder("ignored", position)) for match in found))
        return hidden

    def _hide_echo(self, span: _Span, value: str) -> str:
        fields: list[tuple[int, int, str]] = []
        if span.date:
            days = (self._today - self._masker.fixed_days) & span.date.readings.keys()
            if not days:
                return value
            fields = span.date.readings[min(days)]
        if value in self._values.get(span.kind, ()):
            return _placeholder(span.kind, self._values[span.kind].index(value))
        return _spliced(value, ((a - span.start, b - span.start, _placeholder(f"%{code}")) for a, b, code in fields))

    def _restore(self, text: str) -> str:
        def value_of(found: re.Match[str]) -> str:
            kind, position = found[1], int(found[2][:9] or 0)
            if kind.startswith("%"):
                return field_of(date.today(), kind[1:]) or found[0]
            return next(iter(self._values.get(kind, [])[position:]), found[0]) if kind else _OPENER

        self._masker.learn_days(text)
        return _PLACEHOLDER.sub(value_of, text)


def _scan(text: str) -> Sequence[_Span]:
    if len(text) < _SHORTEST_VOLATILE:
        return ()
    return _scan_long(text) if 100 < len(text) < 200_000 else _scan_anew(text)


def _scan_anew(text: str) -> list[_Span]:
    spans = [_Span(written.start, written.end, "date", written) for written in find_dates(text)]
    for kind, lead, pattern in _IDENTIFIERS:
        spans += [_Span(found.start() - lead, found.end(), kind) for found in pattern.finditer(text)]
    return spans


# A system sends its long instructions with every call.
_scan_long = functools.lru_cache(maxsize=64)(_scan_anew)


def _bare(uuid: str) -> str:
    return uuid.replace("-", "").lower()


def _placeholder(kind: str, position: int | None = None) -> str:
    return f"{_OPENER}{kind}{'' if position is None else position}>>"


def _spliced(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    pieces, done = [], 0
    for start, end, replacement in replacements:
        pieces += [text[done:start], replacement]
        done = end
    return "".join([*pieces, text[done:]])


def _rewritten(value: Any, rewrite: Callable[[str], str], sort: bool = False, spare_signed: bool = True) -> Any:
    """JSON data with each of its texts rewritten, but for signed ones, which the server takes back only unchanged."""

    def walk(value: Any, rewrite: Callable[[str], str], field: str = "") -> Any:
        if isinstance(value, str):
            return rewrite(value)
        if isinstance(value, list):
            return [walk(item, rewrite) for item in value]
        if not isinstance(value, dict):
            return value
        # Only in a schema and in a tool's input are the names the system's own, and does the model see their order.
        if field in ("properties", "input"):
            return {rewrite(name): walk(item, rewrite, field) for name, item in value.items()}
        if spare_signed and (value.get("type") in _SIGNED or ("type" in value and value.get("signature"))):
            rewrite = str
        return {name: walk(value[name], rewrite, name) for name in (sorted(value) if sort else value)}

    return walk(value, rewrite)
