"""Running a guide. A block that opens with `# NAME` is a file; a `console` block has commands and what they print."""

import os
import re
import shlex
from pathlib import Path

GUIDES = Path(__file__).parents[2] / "docs" / "start"
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def commands(page, project, monkeypatch):
    """Write the page's files, and yield each command's words with the lines shown under it."""
    for language, text in _BLOCK.findall((GUIDES / page).read_text(encoding="utf-8")):
        if language != "console":
            name = re.match(r"# ([\w.]+)\n", text)
            assert name, f"No test would run this block:\n{text}"
            project.write(name[1], text)
            continue
        for step in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            words = shlex.split(re.sub(r"\$(\w+)", lambda variable: os.environ[variable[1]], command))
            if words[0] == "export":
                monkeypatch.setenv(*words[1].split("=", 1))
            else:
                yield words, shown


def shows(output, shown):
    """Whether the lines come in this order with nothing between them, but for blank lines and where `...` stands."""

    def spaced(lines):
        return "".join(f"{' '.join(line.split())}\n" for line in lines if line.strip())

    pieces = spaced(shown).split("...")
    pattern = "(?s:.*)".join(re.escape(piece.lstrip("\n")) for piece in pieces)
    return re.search(f"(?m)^{pattern}", spaced(output.splitlines())) is not None
