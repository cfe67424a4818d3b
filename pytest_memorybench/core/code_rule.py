"""A coding rule of MemoryCode, and its spelling as an item of `Question.checklist`."""

import re
from typing import NamedTuple

# The kinds of object that each test applies to.
_KINDS = {
    "matches": {"function", "function argument", "method", "class", "attribute", "variable"},
    "includes": {"import", "function decorator", "method decorator", "class decorator"},
    "is present": {
        "comment",
        *(
            f"{owner} {part}"
            for owner in ("function", "method")
            for part in ("annotation", "docstring", "try", "assert")
        ),
    },
}
_WRITTEN = re.compile(rf"([a-z ]+?) ({'|'.join(_KINDS)})(?: (.+))?")
# The published pattern for CamelCase takes twice as long for each further letter. Ours accepts the same names.
_SLOW_CAMEL_CASE = r"^[A-Z][a-z0-9]*((\d|[a-z])[A-Z\d]*[a-z0-9]*)*$"
_CAMEL_CASE = r"^[A-Z](?![A-Z])[A-Za-z0-9]*$"
_LONGEST_PATTERN = 100


class CodeRule(NamedTuple):
    """Such as `function matches ^fn_.*`, `import includes gzip` or `method docstring is present`."""

    kind: str
    test: str
    # The pattern, or the name of the module or decorator.
    value: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    @classmethod
    def parse(cls, text: str) -> "CodeRule":
        """Raises `ValueError` for a rule that cannot be checked, or not in bounded time."""
        found = _WRITTEN.fullmatch(text)
        if not found or found[1] not in _KINDS[found[2]] or (found[3] is None) != (found[2] == "is present"):
            raise ValueError(f"{text[:80]!r} is no rule that can be checked")
        rule = cls(found[1], found[2], found[3] or "")
        if rule.test == "matches":
            rule.pattern()
        return rule

    def pattern(self) -> re.Pattern[str]:
        if self.value == _SLOW_CAMEL_CASE:
            return re.compile(_CAMEL_CASE)
        if "(" in self.value or sum(map(self.value.count, "*+?{")) > 2 or len(self.value) > _LONGEST_PATTERN:
            limits = f"{_LONGEST_PATTERN} characters, two repetitions and no group"
            raise ValueError(f"the pattern {self.value[:80]!r} could take too long; one may have {limits}")
        try:
            return re.compile(self.value)
        except (re.error, OverflowError) as error:
            raise ValueError(f"{self.value!r} is no regular expression ({error})") from None
