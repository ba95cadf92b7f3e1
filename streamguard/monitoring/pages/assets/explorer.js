// The plot of a series beside the list of its events. Each leads to the other.

const LISTED = 50; // events at a time
const GRAVITY = { critical: 2, warning: 1 };
const ORDERS = {
  "Gravest first": (a, b) => (GRAVITY[b.severity] ?? 0) - (GRAVITY[a.severity] ?? 0) || b.score - a.score,
  "Oldest first": (a, b) => a.start - b.start,
  "Newest first": (a, b) => b.start - a.start,
};

/** An element. Children that are strings stay text. */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/** Whether a text holds every word of a query, in any order. */
const hasWords = (text, query) => query.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));

function when({ start, end, open }, timed) {
  const moment = (x) => (timed ? asText(x).slice(0, 19).replace("T", " ").replace(/:00$/, "") : `reading ${x}`);
  if (open) return `from ${moment(start)}, not over`;
  return moment(start) === moment(end) ? moment(start) : `${moment(start)} to ${moment(end)}`;
}

function figures({ value, usual, excess }) {
  const number = (x, maximumSignificantDigits) => x.toLocaleString("en", { maximumSignificantDigits });
  const told = [
    value !== undefined && `At its peak ${number(value, 7)}`,
    value !== undefined && usual !== undefined && `usually ${number(usual, Math.abs(usual) > 100 * Math.abs(value - usual) ? 7 : 4)}`,
    excess && `${number(Math.abs(excess), 3)} ${excess > 0 ? "more" : "less"} than usual, summed over its readings`,
  ];
  return told.filter(Boolean).join("; ");
}

const described = (event, timed) => [
  make("strong", { className: "kind" }, event.kind),
  " ",
  make("span", { className: "note" }, when(event, timed)),
  " ",
  event.severity && make("span", { className: `tag ${event.severity}` }, event.severity),
  make("span", { className: "reason" }, event.reason),
  make("span", { className: "note figures" }, figures(event)),
];

/** A view of an event with some thirty readings on either side. */
function around({ start, end }, figure) {
  const x = figure.data.find((trace) => trace.name === "reading")?.x ?? [];
  const before = x.filter((at) => at < start).slice(-30)[0] ?? start;
  const after = x.filter((at) => at > end).slice(0, 30).at(-1) ?? end;
  const margin = (end - start) / 2 || 1;
  return [Math.min(before, start - margin), Math.max(after, end + margin)];
}

function zoomButtons(plot) {
  const move = (shift, scale) => () => {
    const [from, to] = plot.inView();
    const [middle, half] = [(from + to) / 2 + shift * (to - from), (scale * (to - from)) / 2];
    const [first, last] = extent(plot.figure);
    if (half >= 1) plot.show({ view: 2 * half < last - first ? [middle - half, middle + half] : null });
  };
  const moves = {
    Earlier: move(-0.5, 1),
    "Zoom in": move(0, 1 / 3),
    "Zoom out": move(0, 3),
    Later: move(0.5, 1),
    All: () => plot.show({ view: null }),
  };
  return Object.entries(moves).map(([name, onclick]) => make("button", { type: "button", onclick }, name));
}

/**
 * Fills an element with a figure of `timeline.py`. `onChoose` is told of the event that the reader chose.
 * Returns `update(figure)`, which keeps the zoom and the search, and `choose(event)`.
 */
async function explore(element, figure, { onChoose = () => {} } = {}) {
  const canvas = make("div", { className: "plot large" });
  const [buttons, caption] = [make("div", { className: "controls" }), make("p", { className: "chosen-event" })];
  const search = make("input", { type: "search", placeholder: "Find an event", ariaLabel: "Find an event" });
  const order = make("select", { ariaLabel: "Order" }, ...Object.keys(ORDERS).map((name) => new Option(name)));
  const [count, list] = [make("span", { className: "note count" }), make("ol", { className: "events" })];
  const more = make("button", { type: "button" }, "Show more");
  const finder = make("div", { className: "controls" }, search, order, count);
  element.replaceChildren(canvas, buttons, caption, finder, list);
  const plot = await zoomable(canvas, figure);
  const hint = TOUCH ? "Tap a mark to read it." : "Drag to zoom; click a mark to read it.";
  const thinned = figure.thinned ? " Away from events, only the outline of this long series is kept." : "";
  buttons.append(...zoomButtons(plot), make("span", { className: "note" }, hint + thinned));
  let most = LISTED;

  function choose(event, view = around(event, plot.figure)) {
    caption.replaceChildren(...described(event, isTimed(plot.figure)).filter(Boolean));
    onChoose(event);
    return plot.show({ view, marked: [event.start, event.end] });
  }

  function fill() {
    const { events } = plot.figure;
    const timed = isTimed(plot.figure);
    const words = (event) => [event.kind, event.severity, when(event, timed), event.reason].join(" ");
    const found = events.filter((event) => hasWords(words(event), search.value)).sort(ORDERS[order.value]);
    const item = (event) => {
      const onclick = () => choose(event).then(() => canvas.scrollIntoView({ block: "nearest" }));
      return make("li", {}, make("button", { type: "button", onclick }, ...described(event, timed)));
    };
    list.replaceChildren(...found.slice(0, most).map(item), found.length > most ? more : "");
    const all = `${events.length.toLocaleString("en")} event${events.length === 1 ? "" : "s"}`;
    count.textContent = found.length < events.length ? `${found.length.toLocaleString("en")} of ${all}` : all;
    finder.hidden = events.length < 2;
  }

  search.oninput = order.onchange = () => ((most = LISTED), fill());
  more.onclick = () => ((most *= 3), fill());
  canvas.on("plotly_click", ({ points: [{ customdata }] }) => {
    if (customdata >= 0) choose(plot.figure.events[customdata], plot.view);
  });
  fill();
  return { choose, update: (next) => plot.show({ figure: next }).then(fill) };
}
