// Events and entries as items of a list, and the ways to answer the one with the other.

const ACTIONS = {
  maintenance: ["Maintenance", "Nothing is learned and nothing alerts, silence included."],
  normal: ["This was fine", "Its alert ends, and its like raises no further alert. A clearly larger one still does."],
  faulty: ["The sensor is faulty", "The readings are flagged, treated and not learned. Without an end, until it is replaced."],
  replaced: ["It was replaced", "The series is forgotten, and begins anew without an alert."],
  retired: ["It is retired", "Its events are closed, and its silence is no news. It returns with its next reading."],
};

async function enter(entry) {
  const made = await api("logbook", entry);
  const undo = button("Undo", () => answer({ action: "withdrawn", entry: made.id }));
  const reach = made.matched === 1 ? "" : ` It matches ${count(made.matched, "series")} here.`;
  if (made.action === "withdrawn") toast("The entry is withdrawn.");
  else toast(`Noted: ${ACTIONS[made.action][0].toLowerCase()}.${reach}`, undo);
  setTimeout(tick, 300);
}

const answer = (entry) => enter(entry).catch((error) => toast(`That was not noted. ${error.message}`));

/** One click each. An event that is still open stands for all that has come of it so far. */
function answers(event) {
  const { pattern: series, start, kind } = event;
  const isOpen = event.state === "open";
  const span = (end) => (typeof start === "number" ? { first: start, last: end } : { start, end });
  const entries = [
    kind !== "limit" && { action: "normal", ...span(event.end) },
    kind !== "gap" && { action: "faulty", ...span(isOpen ? null : event.end) },
    { action: "replaced" },
    kind === "gap" && isOpen && { action: "retired" },
  ];
  const once = (entry) => async ({ target }) => {
    target.disabled = true;
    await answer({ series, ...entry });
    target.disabled = false;
  };
  return entries.filter(Boolean).map((entry) => button(ACTIONS[entry.action][0], once(entry), { title: ACTIONS[entry.action][1] }));
}

/** `heading` leads to the event in its plot. */
function eventItem(event, heading) {
  const { series, series_id: id, value, usual, severity } = event;
  const isOpen = event.state === "open";
  const link = id ? make("a", { className: "name", href: `#/series/${id}/${event.id}` }, series) : make("span", { className: "name" }, "All input");
  const kind = !heading && make("span", { title: KINDS[event.kind] ?? "" }, `${capital(event.kind.replaceAll("_", " "))}, `);
  const hasFigures = event.kind !== "gap" && value != null && usual != null;
  const about = make(
    "div",
    {},
    make("p", {}, heading ?? link, tag(severity, isOpen ? severity : ""), event.answer && tag(`marked ${event.answer === "normal" ? "fine" : "faulty"}`, "helps")),
    hasFigures && make("p", { className: "figures" }, make("strong", {}, number(value)), ` where ${number(Number(usual.toPrecision(4)))} is usual`),
    make("p", {}, `${capital(event.reason)}.`),
    note(kind, period(event.start, isOpen ? null : event.end), ENDINGS[event.ended] && `; it ${ENDINGS[event.ended]}`),
  );
  return make("li", {}, about, id && !event.answer && (severity || heading) && controls(...answers(event)));
}

function entryItem(entry) {
  const [start, end] = entry.start ? [entry.start, entry.end] : [entry.first, entry.last ?? null];
  const lasts = ["maintenance", "faulty"].includes(entry.action);
  const time = start == null ? "from the next reading" : period(start, end ?? (lasts ? null : start));
  const about = make(
    "div",
    {},
    make("p", {}, make("span", { className: "name" }, entry.series), tag(entry.state !== "over" && entry.state, entry.state === "in force" ? "warning" : "")),
    make("p", {}, `${ACTIONS[entry.action][0]}, ${time}`),
    entry.note && note(entry.note),
  );
  const withdraw = () => answer({ action: "withdrawn", entry: entry.id, start: new Date().toISOString() });
  const label = { planned: "Cancel", "in force": "End now" }[entry.state];
  return make("li", {}, about, label && controls(button(label, withdraw)));
}

/** Times are on the monitor's wall clock. `first` and `last` stand in their place for a series without times. */
function entryForm({ action = "maintenance", series = "", start, end, first, last }) {
  const counted = first !== undefined;
  const time = (name, value) => make("input", counted ? { name, value, type: "number", min: 0 } : { name, value, type: "datetime-local", step: 1 });
  const soon = (hours) => wallClock(Date.parse(monitor.now) + hours * 36e5).replace(" ", "T");
  const zone = counted ? "reading" : `(${monitor.timezone})`;
  const fields = {
    What: make("select", { name: "action" }, ...Object.entries(ACTIONS).map(([key, [name]]) => new Option(name, key, false, key === action))),
    "Series, where * stands for any text": make("input", { name: "series", value: series, required: true, placeholder: "pump_*" }),
    [`From ${zone}`]: Object.assign(counted ? time("first", first) : time("start", start ?? soon(0)), { required: true }),
    [`Until ${zone}`]: counted ? time("last", last) : time("end", end ?? soon(1)),
    Note: make("input", { name: "note", maxLength: 4000 }),
  };
  const labels = Object.entries(fields).map(([name, field]) => make("label", {}, name, field));
  const [effect, problem] = [note(), make("p", { className: "problem", role: "alert" })];
  const buttons = controls(button("Cancel", () => dialog.close()), make("button", { className: "primary" }, "Add to the logbook"));
  const form = make("form", {}, make("h2", {}, "New entry"), labels[0], effect, ...labels.slice(1), problem, buttons);
  const dialog = make("dialog", { onclose: () => dialog.remove() }, form);
  form.onchange = () => {
    effect.textContent = ACTIONS[fields.What.value][1];
    labels[3].hidden = labels[3].lastChild.disabled = ["replaced", "retired"].includes(fields.What.value);
  };
  form.onsubmit = (submission) => {
    submission.preventDefault();
    enter(Object.fromEntries(new FormData(form))).then(() => dialog.close(), (error) => (problem.textContent = error.message));
  };
  form.onchange();
  document.body.append(dialog);
  dialog.showModal();
}
