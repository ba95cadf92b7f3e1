// The screen of one series.

let library;

/** plotly.js is large, so it is unpacked only when a plot is first needed. */
function loadPlotly() {
  const bytes = () => Uint8Array.from(atob($("library").textContent), (character) => character.charCodeAt(0));
  library ??= new Response(new Blob([bytes()]).stream().pipeThrough(new DecompressionStream("gzip")))
    .text()
    .then((textContent) => document.head.append(make("script", { textContent })));
  return library;
}

/** Lets a mouse or a finger drag over a plot, and gives the two ends on its axis. */
function dragOver(canvas, done) {
  const shade = make("div");
  const marker = make("div", { className: "marker" }, shade);
  const { _offset: left, _length: width, range } = canvas._fullLayout.xaxis;
  const [low, high] = range.map(asNumber);
  const at = ({ clientX }) => Math.min(Math.max(clientX - marker.getBoundingClientRect().left, left), left + width);
  let from;
  const ends = (pointer) => [from, at(pointer)].sort((a, b) => a - b);
  marker.onpointerdown = (pointer) => ((from = at(pointer)), marker.setPointerCapture(pointer.pointerId));
  marker.onpointermove = (pointer) => {
    const [a, b] = ends(pointer);
    if (from !== undefined) Object.assign(shade.style, { left: `${a}px`, width: `${b - a}px` });
  };
  marker.onpointerup = (pointer) => done(ends(pointer).map((x) => low + ((x - left) / width) * (high - low)));
  canvas.append(marker);
  return marker;
}

function stretch([from, to], figure) {
  if (!isTimed(figure)) return { first: Math.max(Math.floor(from), 0), last: Math.ceil(to) };
  return { start: asText(from).slice(0, 19), end: asText(to + 999).slice(0, 19) };
}

const facts = (pairs) => pairs.flatMap(([name, ...text]) => [make("dt", {}, name), make("dd", {}, ...text)]);
const setting = ({ name, value, about, rule }) => [
  make("span", { title: about }, name),
  value,
  rule && make("span", { className: "note" }, ` by the rule for ${rule}`),
];

function seriesScreen(id, chosenId) {
  const [title, latest, plot] = [make("h1"), make("p", { className: "lead figures" }), make("div", { className: "live-plot" })];
  const [events, entries] = [0, 1].map(() => make("ul", { className: "listing" }));
  const [known, settings] = [0, 1].map(() => make("dl", { className: "facts" }));
  let series, explorer, marker, drawn;
  let most = 8;

  function toggleMarking() {
    marker?.remove();
    const done = (ends) => {
      toggleMarking();
      entryForm({ action: "normal", series: series.pattern, ...stretch(ends, series.figure) });
    };
    marker = !marker && explorer && dragOver(plot.firstChild, done);
    mark.ariaPressed = Boolean(marker);
    mark.textContent = marker ? "Now drag across the plot" : "Mark a stretch";
    marker ||= null;
  }

  const mark = button("Mark a stretch", toggleMarking);
  const plan = button("Plan maintenance", () => entryForm({ series: series.pattern }));
  const more = button("Show more", () => ((most *= 4), listEvents()), { hidden: true });
  const inPlot = (eventId) => series.figure?.events.find((event) => event.id === eventId);

  function listEvents() {
    const item = (event) => {
      const name = capital(event.kind.replaceAll("_", " "));
      const show = () => inPlot(event.id) && explorer.choose(inPlot(event.id)).then(() => plot.scrollIntoView({ block: "center" }));
      const heading = button(name, show, { className: "plain name", title: KINDS[event.kind] ?? "" });
      return Object.assign(eventItem(event, heading), { className: event.isChosen ? "chosen" : "" });
    };
    const rank = (event) => (event.state === "open") + Boolean(event.severity);
    const ordered = series.events.toSorted((a, b) => rank(b) - rank(a));
    const shown = ordered.filter((event, place) => place < most || event.id === chosenId);
    fillList(events, shown.map((event) => ({ ...event, isChosen: event.id === chosenId })), item, "None lately.");
    more.hidden = shown.length === ordered.length;
  }

  async function draw({ figure }) {
    mark.disabled = !figure;
    if (!figure) return explorer || plot.replaceChildren(note("No reading has come since this monitor took it on."));
    const key = JSON.stringify(figure);
    if (marker || key === drawn || plot.querySelector(".zoombox")) return; // not while the reader drags
    drawn = key;
    if (explorer) return explorer.update(figure);
    await loadPlotly();
    explorer = await explore(plot, figure, { onChoose: (event) => ((chosenId = event.id), listEvents()) });
    if (inPlot(chosenId)) await explorer.choose(inPlot(chosenId), inPlot(chosenId).open ? null : undefined);
  }

  async function refresh() {
    series = await api(`series/${id}?plot`);
    const row = series.latest;
    fill(title, series.series, (name) => [name]);
    fill(latest, row, () => (row ? [make("strong", {}, number(row.value)), row.timestamp && ` at ${moment(row.timestamp)} `, " ", tag(row.status !== "ok" && row.status)] : []));
    fill(known, series.known, (pairs) => facts(Object.entries(pairs)));
    fill(settings, series.settings, (some) => facts(some.map(setting)));
    fillList(entries, series.entries, entryItem, "No entries.");
    listEvents();
    await draw(series);
  }

  const parts = [
    title,
    latest,
    card(["Recent readings", controls(mark, plan)], plot),
    card("Events", events, controls(more)),
    make("div", { className: "pair" }, card("What the monitor knows", known), card("Settings in force", settings)),
    card("Logbook", entries),
  ];
  return { parts, refresh, close: () => explorer && Plotly.purge(plot.firstChild) };
}
