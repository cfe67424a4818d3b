"""Messages name an option as pytest's flag. The other entrances rewrite it to what they accept."""

import re
from collections.abc import Collection

from pytest_memorybench.config.options import OPTIONS

# What follows "pytest " on a line is a command to copy, and stays as it is.
_FLAG = re.compile(r"(?<![\w-])pytest [^\n]*|--(?:mb-)?([a-z]+(?:-[a-z]+)*)(?:(?<=option) (\w+)=([^\s,]*[^\s,.]))?")


def for_command(text: str, flags: Collection[str]) -> str:
    """For a `memorybench` command that has these flags. It reads any other option from pyproject.toml."""

    def spelt(found: re.Match[str]) -> str:
        name = found[1]
        if name in OPTIONS and f"--{name}" in flags:
            return found[0].replace("--mb-", "--")
        return found[0]

    return _FLAG.sub(spelt, text)


def for_python(text: str) -> str:
    def spelt(found: re.Match[str]) -> str:
        option = OPTIONS.get(found[1])
        if option is None:
            return found[0]
        keyword = "options" if option.name == "option" else option.field
        if found[2]:
            return f'{keyword}={{"{found[2]}": {"..." if found[3] == "VALUE" else repr(found[3])}}}'
        return f"{keyword}=True" if option.takes is None else f"`{keyword}`"

    return _FLAG.sub(spelt, text)
