"""A report as headings, tables and sentences, and its two plain renderings."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from pytest_memorybench.core.text import markdown_text, one_line


@dataclass(frozen=True)
class Heading:
    text: str
    failed: bool = False


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    # "l" or "r" for each column.
    align: str

    def draw(self, style: str = "simple") -> str:
        clean = one_line if style == "simple" else markdown_text
        return tabulate(
            [[clean(cell) for cell in row] for row in self.rows],
            [clean(header) for header in self.headers],
            tablefmt=style,
            disable_numparse=True,
            colalign=["left" if side == "l" else "right" for side in self.align] if self.rows else None,
        )


Block = Heading | Table | str


def as_text(block: Block, width: int = 120) -> str:
    if isinstance(block, Table):
        return f"\n{block.draw()}\n"
    if isinstance(block, Heading):
        return one_line(block.text)
    # A command to copy must stay on one line.
    if " pytest " in block or " memorybench " in block:
        return one_line(block)
    return textwrap.fill(one_line(block), width, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)


def as_markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append(f"\n{block.draw('pipe')}\n")
        elif isinstance(block, Heading):
            parts.append(f"\n## {markdown_text(block.text)}\n")
        else:
            parts.append(f"- {markdown_text(block)}")
    return "\n".join(parts).replace("\n\n\n", "\n\n").strip() + "\n"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.1f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"


def signed(change: float) -> str:
    return f"{change:+.3f}".replace("-0.000", "+0.000") if change else "0.000"
