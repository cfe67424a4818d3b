"""A report as headings, tables and sentences, drawn as text, as Markdown or in a notebook."""

import html
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from pytest_memorybench.support.text import inert, markdown_text, one_line, unlinked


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
        clean = markdown_text if style == "pipe" else one_line
        return tabulate(
            [[clean(cell) for cell in row] for row in self.rows],
            [clean(header) for header in self.headers],
            tablefmt=style,
            disable_numparse=True,
            colalign=["left" if side == "l" else "right" for side in self.align] if self.rows else None,
        )


@dataclass(frozen=True)
class Commands:
    """Shell commands to copy, by their purpose."""

    commands: Mapping[str, str]


@dataclass(frozen=True)
class Verbatim:
    """Lines of someone else's text, which are neither wrapped nor read as markup."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Folded:
    """Detail that a reader opens: `<details>` in Markdown, and -v in pytest."""

    title: str
    blocks: Sequence["Block"]


class Unwrapped(str):
    """A sentence that the terminal keeps on one line, since it may hold a command or a path to copy."""


Block = Heading | Table | Commands | Verbatim | Folded | str


def as_text(block: Block, width: int = 120) -> str:
    if isinstance(block, Table):
        return f"\n{block.draw()}\n"
    if isinstance(block, Heading):
        return one_line(block.text)
    if isinstance(block, Commands):
        return "\n".join(f"{one_line(purpose)}: {inert(command)}" for purpose, command in block.commands.items())
    if isinstance(block, Verbatim):
        return textwrap.indent(inert("\n".join(block.lines)), "    ")
    if isinstance(block, Folded):
        return "\n".join(["", *(as_text(each, width) for each in (block.title, *block.blocks))])
    if isinstance(block, Unwrapped):
        return one_line(block)
    return textwrap.fill(one_line(block), width, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)


def as_markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append(f"\n{block.draw('pipe')}\n")
        elif isinstance(block, Heading):
            parts.append(f"\n## {markdown_text(block.text)}\n")
        elif isinstance(block, Commands):
            code = "\n".join(f"# {one_line(why)}\n{inert(command)}" for why, command in block.commands.items())
            parts.append(_fenced(code, "sh"))
        elif isinstance(block, Verbatim):
            parts.append(_fenced(inert("\n".join(block.lines)), "text"))
        elif isinstance(block, Folded):
            title = f"<summary>{html.escape(unlinked(one_line(block.title)))}</summary>"
            parts.append(f"\n<details>\n{title}\n\n{as_markdown(block.blocks)}\n</details>\n")
        else:
            parts.append(f"- {markdown_text(block)}")
    return "\n".join(parts).replace("\n\n\n", "\n\n").strip() + "\n"


def _fenced(code: str, language: str) -> str:
    fence = "```" + max(re.findall("`+", code), key=len, default="")
    return f"\n{fence}{language}\n{code}\n{fence}\n"


def signed(change: float, form: str = ".3f") -> str:
    """With its sign. A change that rounds to zero is never negative, and none at all has no sign."""
    size = f"{abs(change):{form}}"
    return size if not change else ("-" if change < 0 and size.strip("0.") else "+") + size


class Drawable:
    """Blocks as a value that prints as text, and that Jupyter draws as tables."""

    def _blocks(self) -> Iterable[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(map(as_text, self._blocks()))

    def _repr_html_(self) -> str:
        # Without these classes, a notebook would set the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_as_html, self._blocks()))}</div>'


def _as_html(block: Block) -> str:
    if isinstance(block, Table):
        return block.draw("html")
    if isinstance(block, Commands | Verbatim):
        return f"<pre>{html.escape(as_text(block))}</pre>"
    if isinstance(block, Folded):
        inner = "".join(map(_as_html, block.blocks))
        return f"<details open><summary>{html.escape(one_line(block.title))}</summary>{inner}</details>"
    tag, text = ("h4", block.text) if isinstance(block, Heading) else ("p", block)
    return f"<{tag}>{html.escape(one_line(text))}</{tag}>"
