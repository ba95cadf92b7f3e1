// Draws the plots of a series when it is opened. Names stay out of the plots, as plotly reads markup in text.

const BOTH = ["before", "after"];

function unpack(id) {
  const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

const timeAxis = (plots) => (plots.timed ? { type: "date" } : { type: "linear", title: { text: "position" } });

const PLOTS = {
  series(plots, view) {
    const [band, readings, outliers] = judged(plots.series, view);
    const range = fitted(tamed(readings.y), band.y);
    const strips = [
      [null, "event", "before"],
      ["warning", "warning", "amber"],
      ["critical", "critical", "bad"],
    ].map(([severity, name, tint]) => {
      const events = plots.events.filter((event) => event.severity === severity);
      return strip(
        name,
        tint,
        0,
        events.map((event) => event.span),
        events.map((event) => `${event.kind.replaceAll("_", " ")} (${name})`),
      );
    });
    return {
      traces: [
        band,
        readings,
        outliers,
        offScale(outliers, range),
        ...strips,
        strip("labelled", "label", 1, plots.incidents),
      ],
      layout: {
        xaxis: timeAxis(plots),
        yaxis: { domain: [0, 0.92], range },
        yaxis2: { domain: [0.92, 1], range: [-0.7, 1.7], visible: false, fixedrange: true },
      },
      zoomable: true,
    };
  },

  closeUp(plots, view, number) {
    const data = expand(plots.close_ups[number]);
    const traces = judged(data, view);
    const [x0, x1] = data.span;
    const shade = {
      type: "rect",
      x0,
      x1,
      yref: "paper",
      y0: 0,
      y1: 1,
      fillcolor: colour("amber"),
      opacity: 0.16,
      line: { width: 6, color: colour("amber") },
      layer: "between",
    };
    return {
      traces: [...traces, { ...at(data.changed, data.x, data.clean), ...dots("treated", "after", 5) }],
      layout: {
        xaxis: timeAxis(plots),
        yaxis: { range: fitted(sorted(traces[1].y), traces[0].y) },
        shapes: [shade],
        showlegend: false,
      },
    };
  },

  treated(plots, view) {
    const { series, means } = plots;
    const mean = (when, tint) => ({
      x: means.x,
      y: means[when],
      ...line(`mean of ${means.window}, ${when}`, tint, 1.8),
    });
    const before = outline(series.x, series.value, view);
    return {
      traces: [
        { ...before, ...line("before", "before", 1), opacity: 0.7 },
        { ...outline(series.x, series.clean, view), ...line("after", "after", 1), opacity: 0.6 },
        mean("before", "amber"),
        mean("after", "ink"),
      ],
      layout: { xaxis: timeAxis(plots), yaxis: { range: fitted(tamed(before.y)) } },
      zoomable: true,
    };
  },

  histogram: ({ histogram }) => ({
    traces: [
      {
        type: "bar",
        name: "before",
        x: histogram.x,
        y: histogram.before,
        marker: { color: colour("before") },
        opacity: 0.7,
      },
      {
        x: histogram.x,
        y: histogram.after,
        ...line("after", "after"),
        line: { color: colour("after"), width: 1.5, shape: "hvh" },
      },
    ],
    layout: { bargap: 0.05 },
  }),

  quantiles: ({ quantiles }) => ({
    traces: BOTH.map((when) => ({ ...quantiles[when], ...dots(when, when, when === "before" ? 7 : 4) })),
    layout: {
      xaxis: { title: { text: "standard deviations" } },
      yaxis: { range: fitted(tamed(BOTH.flatMap((when) => quantiles[when].y), 0.25)) },
    },
  }),

  residualsOverTime: (plots) => residuals(plots, "x", timeAxis(plots)),

  residualsByPrediction: (plots) =>
    residuals(plots, "predicted", {
      title: { text: "prediction" },
      range: fitted(tamed(BOTH.flatMap((when) => plots.residuals[when].predicted))),
    }),
};

function residuals(plots, along, xaxis) {
  const traces = BOTH.map((when) => ({
    x: plots.residuals[when][along],
    y: plots.residuals[when].error,
    ...dots(when, when, 4, 0.65),
  }));
  return { traces, layout: { xaxis, yaxis: { range: fitted(tamed(traces.flatMap((trace) => trace.y))) } } };
}

/** Plotly reads a number on a date axis as local time, and text as it stands. */
const asText = (time) => (time === null ? null : new Date(time).toISOString().slice(0, -1));
const asNumber = (time) =>
  typeof time === "number"
    ? time
    : Date.parse(
        `${time.replace(" ", "T")}${time.includes(" ") && !time.includes(":") ? ":00" : ""}${time.length > 10 ? "Z" : ""}`,
      );

async function draw(element, plots, range) {
  const view = range ? range.map(asNumber) : [-Infinity, Infinity];
  const { traces, layout, zoomable } = PLOTS[element.dataset.kind](plots, view, Number(element.dataset.number));
  const dated = layout.xaxis?.type === "date";
  if (dated) {
    traces.forEach((trace) => (trace.x = trace.x.map(asText)));
    layout.shapes?.forEach((shape) => Object.assign(shape, { x0: asText(shape.x0), x1: asText(shape.x1) }));
  }
  const axis = {
    gridcolor: colour("line"),
    zeroline: false,
    automargin: true,
    exponentformat: "SI",
    minexponent: 4,
    fixedrange: true,
  };
  const ends = zoomable && [plots.series.x[0], plots.series.x.at(-1)].map((end) => (dated ? asText(end) : end));
  await Plotly.react(
    element,
    traces.filter((trace) => trace.x.length),
    {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("soft") },
      margin: { l: 10, r: 10, t: 8, b: 24 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      showlegend: true,
      ...layout,
      xaxis: {
        ...axis,
        showgrid: false,
        ticks: "outside",
        tickcolor: colour("line"),
        tickangle: 0,
        fixedrange: !zoomable,
        range: range || ends || undefined,
        ...layout.xaxis,
      },
      yaxis: { ...axis, ticklabelstandoff: 4, ...layout.yaxis },
    },
    { responsive: true, displayModeBar: false, showTips: false, doubleClick: false },
  );
  return zoomable;
}

async function show(element, plots) {
  if (await draw(element, plots)) {
    element.on(
      "plotly_relayout",
      (change) =>
        "xaxis.range[0]" in change &&
        draw(
          element,
          plots,
          [0, 1].map((end) => change[`xaxis.range[${end}]`]),
        ),
    );
    element.on("plotly_doubleclick", () => draw(element, plots));
  }
  element.classList.add("drawn");
}

document.getElementById("filter")?.addEventListener("input", ({ target }) => {
  for (const name of document.querySelectorAll("#ranking .name")) {
    name.closest("tr").hidden = !name.textContent.toLowerCase().includes(target.value.toLowerCase());
  }
});

const open = (hash) => document.getElementById(hash.slice(1))?.setAttribute("open", "");
document.querySelectorAll("#ranking a").forEach((link) => link.addEventListener("click", () => open(link.hash)));
open(location.hash);

const [library, stored] = await Promise.all([unpack("library"), unpack("plots")]);
document.head.append(Object.assign(document.createElement("script"), { textContent: library }));
const allPlots = JSON.parse(stored).map((plots) => ({ ...plots, series: expand(plots.series) }));

for (const section of document.querySelectorAll(".series")) {
  const waiting = [...section.querySelectorAll(".plot")];
  async function fill() {
    while (section.open && waiting.length) {
      await show(waiting.shift(), allPlots[section.dataset.place]);
      await new Promise((resume) => setTimeout(resume)); // lets the page scroll between plots
    }
  }
  section.addEventListener("toggle", fill);
  fill();
}
