"""Blocks as a value that prints as text, and that Jupyter draws as tables."""

import html
from collections.abc import Iterable

from pytest_memorybench.reports.layout import Block, Commands, Folded, Heading, Table, as_text
from pytest_memorybench.support.text import one_line


class Drawable:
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
    if isinstance(block, Commands):
        return f"<pre>{html.escape(as_text(block))}</pre>"
    if isinstance(block, Folded):
        inner = "".join(map(_as_html, block.blocks))
        return f"<details open><summary>{html.escape(one_line(block.title))}</summary>{inner}</details>"
    tag, text = ("h4", block.text) if isinstance(block, Heading) else ("p", block)
    return f"<{tag}>{html.escape(one_line(text))}</{tag}>"
