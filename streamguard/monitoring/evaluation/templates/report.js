// Draws the plots of a series when it is opened. Names stay out of the plots, as plotly reads markup in text.

const BOTH = ["before", "after"];

function unpack(id) {
  const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

/** The page stores only the strides along x. */
function expanded(figure) {
  const data = figure.data.map(({ strides, ...trace }) => {
    let at = 0;
    return { ...trace, x: strides.map((stride) => (at += stride)) };
  });
  return { ...figure, data };
}

const line = (name, tint, width) => ({ name, mode: "lines", line: { color: colour(tint), width } });
const dots = (name, tint, size, opacity = 1) => ({
  name,
  mode: "markers",
  marker: { color: colour(tint), size, opacity },
});
const named = (figure, name) => figure.data.find((trace) => trace.name === name) ?? { x: [], y: [] };

function residuals(element, plots, along, xaxis) {
  const data = BOTH.map((when) => ({
    x: plots.residuals[when][along],
    y: plots.residuals[when].error,
    ...dots(when, when, 4, 0.65),
  }));
  const yaxis = { range: fitted(tamed(data.flatMap((trace) => trace.y))) };
  return drawFigure(element, { data, layout: { xaxis, yaxis } });
}

const PLOTS = {
  closeUp(element, plots) {
    const figure = expanded(plots.close_ups[element.dataset.number]);
    const [{ start, end }] = figure.events;
    const layout = { xaxis: figure.layout.xaxis, showlegend: false };
    const data = figure.data.filter((trace) => !trace.yaxis);
    return drawFigure(element, { ...figure, data, layout }, { view: extent(figure), marked: [start, end] });
  },

  treated(element, { series, means }) {
    const [{ x, y }, treated] = [named(series, "reading"), named(series, "treated")];
    const clean = new Map(treated.x.map((at, row) => [at, treated.y[row]]));
    const after = y.map((value, row) => (clean.has(x[row]) && x[row] !== x[row - 1] ? clean.get(x[row]) : value));
    const mean = (when, tint) => ({ x: means.x, y: means[when], ...line(`mean of ${means.window}, ${when}`, tint, 1.8) });
    const data = [
      { x, y, ...line("reading", "before", 1), opacity: 0.7 },
      { x, y: after, ...line("after", "after", 1), opacity: 0.6 },
      mean("before", "amber"),
      mean("after", "ink"),
    ];
    return zoomable(element, { data, layout: { xaxis: series.layout.xaxis } });
  },

  histogram(element, { histogram: { x, before, after } }) {
    const data = [
      { type: "bar", name: "before", x, y: before, marker: { color: colour("before") }, opacity: 0.7 },
      { name: "after", mode: "lines", x, y: after, line: { color: colour("after"), width: 1.5, shape: "hvh" } },
    ];
    return drawFigure(element, { data, layout: { bargap: 0.05 } });
  },

  quantiles(element, { quantiles }) {
    const data = BOTH.map((when) => ({ ...quantiles[when], ...dots(when, when, when === "before" ? 7 : 4) }));
    const yaxis = { range: fitted(tamed(BOTH.flatMap((when) => quantiles[when].y), 0.25)) };
    return drawFigure(element, { data, layout: { xaxis: { title: { text: "standard deviations" } }, yaxis } });
  },

  residualsOverTime: (element, plots) => residuals(element, plots, "x", plots.series.layout.xaxis),

  residualsByPrediction: (element, plots) =>
    residuals(element, plots, "predicted", {
      title: { text: "prediction" },
      range: fitted(tamed(BOTH.flatMap((when) => plots.residuals[when].predicted))),
    }),
};

const stored = Promise.all([unpack("library"), unpack("plots")]).then(([library, plots]) => {
  document.head.append(make("script", { textContent: library }));
  return JSON.parse(plots);
});
const filled = new Set();

async function fillIn(section) {
  if (!section?.dataset.rank || filled.has(section)) return;
  filled.add(section);
  const own = (await stored)[section.dataset.rank - 1];
  const plots = { ...own, series: expanded(own.series) };
  await explore(section.querySelector(".explorer"), plots.series);
  for (const element of section.querySelectorAll(".plot[data-kind]")) {
    await new Promise((resume) => setTimeout(resume)); // lets the page scroll between plots
    await PLOTS[element.dataset.kind](element, plots);
  }
}

function follow() {
  const section = document.getElementById(location.hash.slice(1));
  section?.setAttribute("open", "");
  fillIn(section);
}

document.getElementById("filter")?.addEventListener("input", ({ target }) => {
  for (const name of document.querySelectorAll("#ranking .name")) {
    name.closest("tr").hidden = !hasWords(name.textContent, target.value);
  }
});
for (const section of document.querySelectorAll("[data-rank]:not(.brief-series)")) {
  section.addEventListener("toggle", () => fillIn(section));
  if (section.open !== false) fillIn(section);
}
document.getElementById("ranking")?.addEventListener("click", () => setTimeout(follow));
addEventListener("hashchange", follow);
follow();
