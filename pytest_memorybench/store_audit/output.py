"""An audit as `audit.json`, as notes for its page, and as a few lines for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_memorybench.scoring.store.listing import Held, Kind
from pytest_memorybench.store_audit.auditing import NO_USER, Audit
from pytest_memorybench.support.grouping import grouped
from pytest_memorybench.support.text import one_line
from pytest_memorybench.support.wording import count, listed

FORMAT = 1
# The last of the terminal's ten lines names the files.
_MOST_LINES, _MOST_GROUPS = 9, 5
_WITHOUT_LOGS: tuple[Kind, ...] = ("duplicate", "secret", "not-prose")
_WITH_LOGS: tuple[Kind, ...] = ("unsupported", "assistant-only")


def as_json(audit: Audit) -> dict[str, Any]:
    findings = []
    for user, held in sorted(_flawed(audit), key=lambda pair: pair[1].index):
        for flaw in held.flaws:
            known = {
                "user": None if user == NO_USER else user,
                "id": audit.ids.get(held.index),
                "repeats": flaw.repeats,
            }
            finding = {"index": held.index, "kind": flaw.kind, "reason": flaw.reason}
            findings.append(finding | {key: value for key, value in known.items() if value is not None})
    return {
        "format": FORMAT,
        "memories": audit.memories,
        "users_without_logs": audit.without_logs,
        "notes": audit.notes,
        "findings": findings,
    }


def page_notes(audit: Audit, has_data: bool) -> list[str]:
    return [*_missing_logs(audit, has_data, len(audit.without_logs)), *audit.notes]


def terminal_lines(audit: Audit, has_data: bool) -> list[str]:
    if not audit.memories:
        return ["The export holds no memories.", *audit.notes]
    counts = Counter[Kind]()
    for store in audit.stores.values():
        counts.update(store.counts)
    logged = audit.memories - sum(audit.stores[user].total for user in audit.without_logs)

    def shares(kinds: Sequence[Kind], total: int) -> str:
        return ", ".join(f"{kind} {_share(counts[kind], total)}" for kind in kinds)

    flawed = _share(len(list(_flawed(audit))), audit.memories)
    lines = [
        f"Memories: {audit.memories:,}, of {count(len(audit.stores), 'user')}. With a finding: {flawed}.",
        f"Of all: {shares(_WITHOUT_LOGS, audit.memories)}.",
        *([f"Of the {logged:,} with logs: {shares(_WITH_LOGS, logged)}."] if logged else []),
    ]
    notes = [*_missing_logs(audit, has_data, 5), *([" ".join(audit.notes)] if audit.notes else [])]
    return [*lines, *_worst_groups(audit, min(_MOST_GROUPS, _MOST_LINES - len(lines) - len(notes))), *notes]


def _flawed(audit: Audit) -> Iterator[tuple[str, Held]]:
    return ((user, held) for user, store in audit.stores.items() for held in store.memories if held.flaws)


def _share(number: int, total: int) -> str:
    return f"{number:,} ({'under 0.1%' if 0 < number < total / 1000 else f'{number / total:.1%}'})"


def _missing_logs(audit: Audit, has_data: bool, most: int) -> list[str]:
    if not audit.without_logs:
        return []
    if not has_data:
        return ["No logs were given (--data), so memories that nobody said were not looked for."]
    if list(audit.stores) == [NO_USER]:
        return ["No logs were used: the export names no user, and the logs are of several. Add a user_id to it."]
    names = listed(audit.without_logs, most=most)
    return [f"No logs for {count(len(audit.without_logs), 'user')}, so not checked for support: {names}."]


def _worst_groups(audit: Audit, most: int) -> Iterator[str]:
    """The memories with the most copies. Among equals, those with a secret come first."""

    def first_of_group(pair: tuple[str, Held]) -> tuple[str, int]:
        user, held = pair
        return user, next((flaw.repeats for flaw in held.flaws if flaw.repeats is not None), held.index)

    groups = []
    for (user, first), members in grouped(_flawed(audit), first_of_group).items():
        kinds = sorted({flaw.kind for _, held in members for flaw in held.flaws})
        groups.append((len({first, *(held.index for _, held in members)}), kinds, user, first))
    for size, kinds, user, first in sorted(groups, key=lambda group: (-group[0], "secret" not in group[1]))[:most]:
        text = next(held.text for held in audit.stores[user].memories if held.index == first)
        whose = "" if user == NO_USER else f" of {one_line(user, 30)}"
        yield f'  {size:,} x memory {first}{whose} ({", ".join(kinds)}): "{one_line(text, 70)}"'
