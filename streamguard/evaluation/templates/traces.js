// Turns a series' numbers into plotly's traces.

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();
const DRAWN = 4000; // points of a line drawn at once; zooming in brings the rest

/** An excerpt as whole columns, of which the page stores only the strides in time and the changed values. */
function expand(excerpt) {
  let at = 0;
  const clean = excerpt.value.slice();
  excerpt.changed.forEach((row, place) => (clean[row] = excerpt.clean[place]));
  return { ...excerpt, clean, x: excerpt.strides.map((stride) => (at += stride)) };
}

/** The rows in view, in at most `count` stretches. */
function stretches(x, [from, to], count) {
  const first = Math.max(
    x.findLastIndex((at) => at < from),
    0,
  );
  const beyond = x.findIndex((at) => at > to);
  const stop = beyond < 0 ? x.length : beyond + 1;
  const width = Math.ceil((stop - first) / count);
  return Array.from({ length: Math.ceil((stop - first) / width) }, (_, place) => {
    const start = first + place * width;
    return Array.from({ length: Math.min(width, stop - start) }, (_, offset) => start + offset);
  });
}

const lowest = (rows, y) => rows.reduce((best, row) => ((y[row] ?? Infinity) < (y[best] ?? Infinity) ? row : best));
const highest = (rows, y) => rows.reduce((best, row) => ((y[row] ?? -Infinity) > (y[best] ?? -Infinity) ? row : best));
const at = (rows, x, y) => ({ x: rows.map((row) => x[row]), y: rows.map((row) => y[row]) });
const line = (name, tint, width = 1.2) => ({ name, mode: "lines", line: { color: colour(tint), width } });
const dots = (name, tint, size, opacity = 1) => ({
  name,
  mode: "markers",
  marker: { color: colour(tint), size, opacity },
});

function outline(x, y, view) {
  const ends = (rows) => [...new Set([lowest(rows, y), highest(rows, y)])].sort((a, b) => a - b);
  return at(stretches(x, view, DRAWN / 2).flatMap(ends), x, y);
}

/** One closed shape for each run of judged rows, so that the band breaks where there was none. */
function band({ x, lower, upper }, view) {
  const runs = [[]];
  for (const rows of stretches(x, view, DRAWN / 4)) {
    const [low, high] = [lower[lowest(rows, lower)], upper[highest(rows, upper)]];
    if (low === null || high === null) runs.push([]);
    else runs.at(-1).push([x[rows[rows.length >> 1]], low, high]);
  }
  const corners = runs
    .filter((run) => run.length)
    .flatMap((run) => [
      ...run.map(([at, low]) => [at, low]),
      ...run.reverse().map(([at, , high]) => [at, high]),
      [null, null],
    ]);
  const [along, up] = [0, 1].map((side) => corners.map((corner) => corner[side]));
  return { x: along, y: up, ...line("band", "band", 0), fill: "toself", fillcolor: colour("band"), hoverinfo: "skip" };
}

function judged(data, view) {
  const shown = data.outlier.filter((row) => data.x[row] >= view[0] && data.x[row] <= view[1]);
  const few = shown.filter((_, place) => place % Math.ceil(shown.length / DRAWN) === 0);
  return [
    band(data, view),
    { ...outline(data.x, data.value, view), ...line("reading", "value", 1) },
    { ...at(few, data.x, data.value), ...dots("outlier", "bad", shown.length > 200 ? 3.5 : 6) },
  ];
}

const sorted = (y) => Float64Array.from(y.filter((value) => value !== null)).sort();
const quantile = (values, share) => values[Math.floor(share * (values.length - 1))];

/** Leaves out what would flatten the rest, such as an error code of -999 among temperatures. */
function tamed(y, tail = 0.02) {
  const values = sorted(y);
  const [low, high] = [quantile(values, tail), quantile(values, 1 - tail)];
  const reach = 6 * (high - low) || Infinity;
  return values.filter((value) => value >= low - reach && value <= high + reach);
}

/** Fits sorted values and the usual band, as the band of a monitor that is still learning can dwarf them. */
function fitted(values, band = []) {
  const edges = sorted(band);
  const kept = [values[0], values.at(-1), quantile(edges, 0.05), quantile(edges, 0.95)].filter(Number.isFinite);
  const [low, high] = [Math.min(...kept), Math.max(...kept)];
  return high > low ? [low - 0.05 * (high - low), high + 0.05 * (high - low)] : undefined;
}

/** Outliers beyond the axis, as arrows at its edge. */
function offScale({ x, y }, [low, high] = [-Infinity, Infinity]) {
  const rows = [...y.keys()].filter((row) => y[row] !== null && (y[row] < low || y[row] > high));
  const trace = { ...at(rows, x, y), ...dots("off the scale", "bad", 10), hoverinfo: "x+text", cliponaxis: false };
  trace.marker.symbol = trace.y.map((value) => (value < low ? "triangle-down" : "triangle-up"));
  return { ...trace, text: trace.y.map(String), y: trace.y.map((value) => (value < low ? low : high)) };
}

/** Spans on a strip above the plot. */
function strip(name, tint, level, spans, notes = spans.map(() => name)) {
  return {
    x: spans.flatMap((span) => [...span, null]),
    y: spans.flatMap(() => [level, level, null]),
    text: notes.flatMap((note) => [note, note, ""]),
    ...line(name, tint, 6),
    mode: "lines+markers",
    marker: { symbol: "square", size: 6 },
    hoverinfo: "x+text",
    yaxis: "y2",
  };
}
