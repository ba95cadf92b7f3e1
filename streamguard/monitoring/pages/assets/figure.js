// Draws a figure of `timeline.py`, or any other whose traces have numbers for `x`.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const DRAWN = 4000; // points of a trace drawn at once; zooming in brings the rest
const TOUCH = matchMedia("(pointer: coarse)").matches; // there a swipe must scroll the page

const sorted = (y) => Float64Array.from(y.filter((value) => value !== null)).sort();
const quantile = (values, share) => values[Math.floor(share * (values.length - 1))];

/** Sorted, and without what would flatten the rest, such as an error code of -999 among temperatures. */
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

function pick(trace, rows) {
  const columns = ["x", "y", "customdata"].filter((name) => trace[name]);
  return { ...trace, ...Object.fromEntries(columns.map((name) => [name, rows.map((row) => trace[name][row])])) };
}

/** The part of a trace that is in view. Where points crowd, only the lowest and highest of each sliver stay. */
function visible(trace, [from, to]) {
  const { x, y } = trace;
  const reach = trace.mode === "markers" ? 0 : 1; // a line runs on to its next point
  const rows = [...x.keys()].filter((row) => {
    const near = [x[row - reach] ?? x[row], x[row], x[row + reach] ?? x[row]];
    return (reach && y[row] === null) || (Math.max(...near) >= from && Math.min(...near) <= to);
  });
  if (rows.length <= DRAWN || trace.yaxis) return pick(trace, rows);
  const sliver = (row) => (y[row] === null ? null : Math.floor(((x[row] - from) / (to - from)) * (DRAWN / 4)));
  const ends = [];
  rows.forEach((row, place) => {
    if (!place || sliver(row) !== sliver(rows[place - 1])) ends.push([row, row]);
    const last = ends.at(-1);
    if (y[row] < y[last[0]]) last[0] = row;
    if (y[row] > y[last[1]]) last[1] = row;
  });
  return pick(trace, [...new Set(ends.flatMap((pair) => pair.sort((a, b) => a - b)))]);
}

/** Outliers beyond the axis, as arrows at its edge. */
function offScale(outliers, [low, high] = [-Infinity, Infinity]) {
  const beyond = (row) => outliers.y[row] !== null && (outliers.y[row] < low || outliers.y[row] > high);
  const trace = pick(outliers, [...outliers.y.keys()].filter(beyond));
  const symbol = trace.y.map((value) => (value < low ? "triangle-down" : "triangle-up"));
  return {
    ...trace,
    name: "off the scale",
    marker: { ...trace.marker, size: 10, symbol },
    y: trace.y.map((value) => (value < low ? low : high)),
    text: trace.y.map(String),
    hoverinfo: "x+text",
    cliponaxis: false,
  };
}

/** Plotly reads markup in text. */
function hover({ kind, severity, reason }) {
  const lines = [[kind, severity].filter(Boolean).join(", "), ...reason.match(/\S.{0,39}(?=\s|$)|\S+/g)];
  return lines.map((line) => line.replaceAll("&", "&amp;").replaceAll("<", "&lt;")).join("<br>");
}

/** Plotly reads a number on a date axis as local time, and text as it stands. */
const asText = (time) => new Date(time).toISOString().slice(0, -1);
function asNumber(time) {
  if (typeof time === "number") return time;
  const [day, clock = "00"] = time.split(/[ T]/);
  return Date.parse(`${day}T${clock.includes(":") ? clock : `${clock}:00`}Z`);
}

const isTimed = (figure) => figure.layout.xaxis?.type === "date";

function extent(figure) {
  const x = sorted(figure.data.flatMap((trace) => trace.x));
  const margin = (x.at(-1) - x[0]) / 200 || 1;
  return x.length ? [x[0] - margin, x.at(-1) + margin] : [0, 1];
}

/** The traces in view, and a scale that suits the readings among them. What is `marked` stays on the scale. */
function inView(figure, view, marked) {
  const traces = figure.data.map((trace) => visible(trace, view));
  const within = (names, [from, to] = view) =>
    traces
      .filter((trace) => names.includes(trace.name))
      .flatMap(({ x, y }) => y.filter((_, row) => x[row] >= from && x[row] <= to));
  const shown = [...tamed(within(["reading", "forecast"])), ...(marked ? within(["reading"], marked) : [])];
  const range = fitted(sorted(shown), within(["band", "forecast band"]));
  const outliers = traces.find((trace) => trace.name === "outlier");
  return { traces: outliers ? [...traces, offScale(outliers, range)] : traces, range };
}

/** With a `view`, only that range of x is drawn. `marked` is a range to shade. */
function drawFigure(element, figure, { view, marked, zoomable } = {}) {
  const { traces, range } = view ? inView(figure, view, marked) : { traces: figure.data };
  const place = isTimed(figure) ? asText : (x) => x;
  const data = traces
    .filter((trace) => trace.y.some((y) => y !== null))
    .map((trace) => ({
      ...structuredClone(trace), // plotly writes in what it is given
      x: trace.x.map(place),
      uid: trace.name.replace(/\W/g, ""),
      text: trace.customdata?.map((event, row) =>
        [trace.text?.[row], event >= 0 && hover(figure.events[event])].filter(Boolean).join("<br>"),
      ),
    }));
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true, exponentformat: "SI", minexponent: 4 };
  const shade = { type: "rect", yref: "paper", y0: 0, y1: 1, opacity: 0.16, layer: "between" };
  const amber = { fillcolor: colour("amber"), line: { width: 6, color: colour("amber") } };
  const layout = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("soft") },
    margin: { l: 10, r: 10, t: 8, b: 24 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    showlegend: true,
    hoverlabel: { align: "left" },
    dragmode: zoomable && !TOUCH ? "zoom" : false,
    shapes: marked ? [{ ...shade, ...amber, x0: place(marked[0]), x1: place(marked[1]) }] : [],
    ...structuredClone(figure.layout),
    xaxis: {
      ...axis,
      showgrid: false,
      ticks: "outside",
      tickcolor: colour("line"),
      tickangle: 0,
      fixedrange: !zoomable || TOUCH,
      range: view?.map(place),
      ...figure.layout.xaxis,
    },
    yaxis: { ...axis, fixedrange: true, ticklabelstandoff: 4, range, ...figure.layout.yaxis },
  };
  const options = { responsive: true, displayModeBar: false, showTips: false, doubleClick: false };
  return Plotly.react(element, data, layout, options).then(() => element.classList.add("drawn"));
}

/** A plot that follows a drag and a double click. Returns its state, and `show` to change that. */
async function zoomable(element, figure) {
  const plot = { figure, view: null, marked: null, inView: () => plot.view ?? extent(plot.figure) };
  plot.show = (changes) => {
    Object.assign(plot, changes);
    return drawFigure(element, plot.figure, { view: plot.inView(), marked: plot.marked, zoomable: true });
  };
  await plot.show();
  element.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change) plot.show({ view: [0, 1].map((end) => asNumber(change[`xaxis.range[${end}]`])) });
  });
  element.on("plotly_doubleclick", () => plot.show({ view: null }));
  return plot;
}
