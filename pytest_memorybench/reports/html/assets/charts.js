// Axes, lines and interval bars. Nothing here knows what it draws.

const FRAME = { width: 440, height: 270, left: 42, right: 18, top: 10, bottom: 42 };

function linearAxis(end, title, format) {
  const power = 10 ** Math.floor(Math.log10((end || 1) / 5));
  const step = [1, 2, 5, 10].map((lead) => lead * power).find((size) => (end || 1) / size <= 6);
  const ticks = Array.from({ length: Math.ceil((end || 1) / step - 1e-9) + 1 }, (_, index) => index * step);
  return { title, format, ticks, share: (value) => value / ticks.at(-1) };
}

function logAxis(values, title, format) {
  const positive = values.filter((value) => value > 0);
  const [least, most] = positive.length ? [Math.min(...positive), Math.max(...positive)] : [1e-4, 1e-3];
  const low = Math.floor(Math.log10(least));
  const high = Math.max(Math.log10(most) + 0.08, low + 1);
  const leads = high - low <= 2.1 ? [1, 2, 5] : high - low <= 3.1 ? [1, 3] : [1];
  const ticks = [];
  for (let power = low; power <= high; power += Math.ceil((high - low) / 7)) ticks.push(...leads.map((lead) => lead * 10 ** power));
  const share = (value) => Math.max(0, (Math.log10(value) - low) / (high - low));
  return { title, format, ticks: ticks.filter((tick) => share(tick) <= 1.0001), share };
}

const shareAxis = (format = (value) => value.toFixed(1)) => linearAxis(1, "", format);

// `draw` gets the functions from values to coordinates, and returns the marks.
function chart(description, across, up, draw) {
  const { width, height, left, right, top, bottom } = FRAME;
  const x = (value) => (left + across.share(value) * (width - left - right)).toFixed(1);
  const y = (value) => (height - bottom - up.share(value) * (height - top - bottom)).toFixed(1);
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description, class: "chart" },
    up.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: width - right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 7, y: y(tick), dy: 4, "text-anchor": "end" }, up.format(tick)),
    ]),
    across.ticks.map((tick) => [
      svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: y(0), y2: Number(y(0)) + 4 }),
      svg("text", { x: x(tick), y: height - bottom + 18, "text-anchor": "middle" }, across.format(tick)),
    ]),
    svg("text", { x: (left + width - right) / 2, y: height - 4, "text-anchor": "middle" }, across.title),
    draw(x, y));
}

const series = (column, ...marks) =>
  svg("g", { class: "marks", css: column.look }, marks);

// A point has `at` and `value`, and may have an interval from `low` to `high`.
function line(points, x, y, describe) {
  const path = (key, list) => list.map((point) => `${x(point.at)},${y(point[key])}`).join(" ");
  const bounded = points.filter((point) => point.low != null);
  return [
    bounded.length > 1 && svg("polygon", { class: "band", points: `${path("high", bounded)} ${path("low", [...bounded].reverse())}` }),
    svg("polyline", { class: "line", points: path("value", points) }),
    points.map((point) =>
      svg("circle", { class: points.length > 1 ? "spot" : "dot", cx: x(point.at), cy: y(point.value), r: 4.5 }, svg("title", {}, describe(point)))),
  ];
}

function whisker(at, score, x, y, description) {
  return [
    score.low != null && svg("line", { class: "whisker", x1: x(at), x2: x(at), y1: y(score.low), y2: y(score.high) }),
    svg("circle", { class: "dot", cx: x(at), cy: y(score.value), r: 4.5 }, svg("title", {}, description)),
  ];
}

// A score as a dot on its interval, on a track from 0 to `end`. `reference` is drawn as a tick.
function intervalBar(score, column, end, reference) {
  const place = (value) => percent(Math.min(1, Math.max(0, value / end)));
  return h(".bar", { css: column.look, "aria-hidden": "true" },
    h("i.reach", { css: { width: place(score.value) } }),
    score.low != null && h("i.range", { css: { left: place(score.low), width: place(score.high - score.low) } }),
    reference != null && h("i.tick", { css: { left: place(reference) } }),
    h("i.point", { css: { left: place(score.value) } }));
}

const barEnd = (scores) => Math.max(1, ...scores.filter(Boolean).map((score) => score.high ?? score.value));
