"""The efficiency suite's tables and plot. No saving is shown without the quality that goes with it."""

from collections.abc import Iterator

from pytest_memorybench.reports.layout import Block, Heading, Table
from pytest_memorybench.studies.efficiency import WHOLE, Efficiency, Point, Side
from pytest_memorybench.studies.reports import lines
from pytest_memorybench.studies.reports.files import interval, share


def efficiency_blocks(study: Efficiency) -> Iterator[Block]:
    yield Heading(_title(study))
    yield _context(study)
    yield "Tokens are characters / 4, for a question. Each length has its own questions: compare within a length."
    if "stale_tokens" in study.points[-1].whole.scores:
        yield "Stale tokens are a mean over the n questions that have an outdated turn."
    else:
        yield "Stale tokens were not measured: that takes turns marked as outdated, and results that can be traced."
    if "accuracy" not in study.quality:
        yield "No model answered, so quality is what the context holds. The whole history holds all the evidence."
    yield _spending(study)
    yield "Calls are the provider's own: for a history's ingest, and for one search. Answering takes one more."
    if study.reader:
        yield f"Reading is the context at the input price of {study.reader}."
    else:
        yield 'To price the reading of the context, set a model\'s prices in [tool.memorybench.models."NAME"].'


def efficiency_plot(study: Efficiency) -> str:
    def panel(title: str, metric: str) -> lines.Panel:
        drawn: dict[str, dict[int, float]] = {}
        for point, name, side in _sides(study):
            if metric in side.scores:
                drawn.setdefault(name, {})[point.sessions] = side.scores[metric].value
        return lines.Panel(title, drawn)

    panels = [
        panel("context tokens for a question", "context_tokens"),
        panel(study.quality[0], study.quality[0]),
        panel("stale tokens for a question that has any", "stale_tokens"),
    ]
    pens = {study.about["provider"]: lines.Pen(lines.RED, bold=True), WHOLE: lines.Pen(lines.BLACK, dashed=True)}
    return lines.line_chart(_title(study), "sessions", panels, pens)


def _title(study: Efficiency) -> str:
    return f"Efficiency of {study.about['provider']} on {study.about['dataset']}"


def _sides(study: Efficiency) -> Iterator[tuple[Point, str, Side]]:
    for point in study.points:
        yield point, study.about["provider"], point.provider
        yield point, WHOLE, point.whole


def _context(study: Efficiency) -> Table:
    headline, *others = study.quality
    rows = []
    for point, name, side in _sides(study):
        stale, score = side.scores.get("stale_tokens"), side.scores.get(headline)
        size = [f"{side.context_tokens:,.0f}", f"{side.context_tokens / point.whole.context_tokens:.1%}"]
        quality = [share(score), interval(score), *(share(side.scores.get(metric)) for metric in others)]
        injected = f"{stale.value:.1f} ({stale.n})" if stale else "-"
        rows.append([str(point.sessions), f"{point.questions:,}", name, *size, *quality, injected])
    headers = ["sessions", "n", "context", "tokens", "of whole", headline, "95% interval", *others, "stale tokens (n)"]
    return Table(headers, rows, "rrlrrrl" + "r" * (len(others) + 1))


def _spending(study: Efficiency) -> Table:
    rows = []
    for point, name, side in _sides(study):
        calls = [_amount(usage.calls, "{:,.1f}") for usage in (side.ingest, side.search)]
        costs = [_amount(cost, "${:,.6f}") for cost in (side.ingest.cost, side.search.cost, side.reading_cost)]
        rows.append([str(point.sessions), name, *calls, *costs, share(side.scores.get(study.quality[0]))])
    headers = ["sessions", "context", "ingest calls", "search calls", "ingest", "search", "reading", study.quality[0]]
    return Table(headers, rows, "rlrrrrrr")


def _amount(value: float | None, form: str) -> str:
    return "unknown" if value is None else form.format(value) if value else "0"
