"""Reading the turn ids that LoCoMo and its audit cite as evidence."""

import re
from collections.abc import Callable, Collection

from pytest_memorybench.datasets.fields import Field

_TURN_ID = re.compile(r"D:?(\d{1,9}):(\d{1,9})", re.IGNORECASE)
# Told of each evidence string that names no turn: its place, and the string.
OnDropped = Callable[[Field, str], object]


def read_evidence(cited: Field, turns: Collection[str], on_dropped: OnDropped | None = None) -> tuple[str, ...]:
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
