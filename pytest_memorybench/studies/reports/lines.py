"""Line charts side by side, as an SVG file that needs nothing else."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from pytest_memorybench.support.text import one_line

# Okabe and Ito's colours, which stay apart under colour blindness.
BLACK, GREY, RED, BLUE = "#000000", "#888888", "#d55e00", "#0072b2"
GREEN, ORANGE, SKY, PINK, BROWN = "#009e73", "#e69f00", "#56b4e9", "#cc79a7", "#7a5c00"

_PANEL, _LEFT, _TOP, _WIDTH, _HEIGHT = 310, 56, 62, 230, 200
_LEGEND_ROW, _LEGEND_COLUMN = 20, 150


@dataclass(frozen=True)
class Pen:
    colour: str
    dashed: bool = False
    bold: bool = False

    @property
    def stroke(self) -> str:
        dashes = ' stroke-dasharray="5 4"' if self.dashed else ""
        return f'fill="none" stroke="{self.colour}" stroke-width="{3 if self.bold else 1.5}"{dashes}'


@dataclass(frozen=True)
class Panel:
    title: str
    # By the name of a pen: the value at each x that has one.
    lines: Mapping[str, Mapping[int, float]]


def line_chart(title: str, x_title: str, panels: Sequence[Panel], pens: Mapping[str, Pen]) -> str:
    """Both axes start at zero. A panel without values is left out."""
    panels = [panel for panel in panels if any(panel.lines.values())]
    width = _PANEL * max(len(panels), 2)
    columns = (width - _LEFT) // _LEGEND_COLUMN
    legend_top = _TOP + _HEIGHT + 62
    height = legend_top + _LEGEND_ROW * math.ceil(len(pens) / columns)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" '
        'font-family="sans-serif" font-size="12">',
        f"<title>{_escaped(title)}</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        _text(width / 2, 22, title, 'text-anchor="middle" font-size="14" font-weight="bold"'),
    ]
    for number, panel in enumerate(panels):
        parts += _panel(panel, number * _PANEL + _LEFT, x_title, pens)
    for number, (name, pen) in enumerate(pens.items()):
        x, y = _LEFT + number % columns * _LEGEND_COLUMN, legend_top + number // columns * _LEGEND_ROW
        parts += [f'<path d="M{x} {y - 4}h24" {pen.stroke}/>', _text(x + 30, y, one_line(name, 18), 'fill="#000"')]
    return "\n".join([*parts, "</svg>\n"])


def _panel(panel: Panel, left: int, x_title: str, pens: Mapping[str, Pen]) -> Iterator[str]:
    xs = sorted({x for line in panel.lines.values() for x in line})
    highest = max(y for line in panel.lines.values() for y in line.values()) or 1.0
    step = _step(highest)
    steps = math.ceil(highest / step - 1e-9)

    def at(x: float, y: float) -> tuple[float, float]:
        return round(left + _WIDTH * x / xs[-1], 1), round(_TOP + _HEIGHT * (1 - y / (step * steps)), 1)

    yield _text(left + _WIDTH / 2, _TOP - 12, panel.title)
    yield _text(left + _WIDTH / 2, _TOP + _HEIGHT + 34, x_title)
    for tick in range(steps + 1):
        level = at(0, tick * step)[1]
        yield f'<path d="M{left} {level}h{_WIDTH}" stroke="#ddd"/>'
        yield _text(left - 6, level + 4, f"{tick * step:,.8g}", 'text-anchor="end"')
    for x in xs:
        yield _text(at(x, 0)[0], _TOP + _HEIGHT + 16, str(x))
    for name, line in panel.lines.items():
        points = [at(x, line[x]) for x in sorted(line)]
        yield f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" {pens[name].stroke}/>'
        yield "".join(f'<circle cx="{x}" cy="{y}" r="2.5" fill="{pens[name].colour}"/>' for x, y in points)


def _step(highest: float) -> float:
    """A round distance between grid lines, so that there are at most six."""
    power = 10.0 ** math.floor(math.log10(highest / 5))
    return next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= highest * (1 - 1e-9))


def _text(x: float, y: float, text: str, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{_escaped(text)}</text>'


def _escaped(text: str) -> str:
    return escape("".join(character if character.isprintable() else "?" for character in one_line(text, 100)))
