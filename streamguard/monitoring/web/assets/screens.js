// The other screens, and what keeps the one that is shown up to date.

const REFRESH = 2000; // milliseconds
const STATES = {
  live: ["live", "helps"],
  behind: ["catching up", "warning"],
  restoring: ["restoring state", "warning"],
  disconnected: ["source unreachable", "critical"],
  stalled: ["stalled", "critical"],
  lost: ["not answering", "critical"],
};

const newEntry = (name) => button(name, () => entryForm({}));

function nowScreen() {
  const [headline, tiles] = [make("h1"), make("dl", { className: "tiles" })];
  const open = listing("events", (event) => eventItem(event), { show: "attention", size: 20, nothing: "No alert is open." });
  const standing = listing("entries", entryItem, { show: "standing", size: 5, nothing: "None is in force or planned." });
  const ended = listing("events", (event) => eventItem(event), { show: "ended", size: 5, nothing: "None since the monitor started." });
  const tile = (name, value, kind) => make("div", { className: value ? kind : "" }, make("dt", {}, name), make("dd", {}, number(value)));
  const parts = [
    headline,
    tiles,
    card("Needs attention", ...open.parts),
    card(["Maintenance and faulty sensors", controls(newEntry("Plan maintenance"))], ...standing.parts),
    card("Recent alerts that are over", ...ended.parts),
  ];

  function refresh() {
    const { critical, warning, series } = monitor;
    const alerts = critical + warning;
    const calm = series ? "No alert is open" : "Waiting for readings";
    fill(headline, alerts ? `${count(alerts, "alert")} need${alerts === 1 ? "s" : ""} attention` : calm, (text) => [text]);
    fill(tiles, [critical, warning, series], () => [tile("Critical", critical, "critical"), tile("Warning", warning, "warning"), tile("Series", series, "")]);
    return Promise.all([open, standing, ended].map((each) => each.refresh()));
  }
  return { parts, refresh };
}

function listScreen(title, { parts, refresh }, ...actions) {
  const top = make("div", { className: "title-row" }, make("h1", {}, title), controls(...actions));
  return { parts: [top, make("section", { className: "card" }, ...parts)], refresh };
}

function seriesItem({ series, series_id: id, alert, latest }) {
  const name = make("p", {}, make("a", { className: "name", href: `#/series/${id}` }, series), tag(alert), tag(latest?.status !== "ok" && latest?.status));
  const time = latest?.timestamp && make("span", { className: "note" }, ` at ${moment(latest.timestamp)}`);
  return make("li", {}, name, latest && make("p", { className: "figures" }, number(latest.value), time));
}

async function exportLogbook() {
  const href = URL.createObjectURL(new Blob([JSON.stringify(await api("logbook"), null, 1)], { type: "application/json" }));
  make("a", { href, download: "logbook.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function tokenScreen() {
  const token = make("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" });
  const wasWrong = localStorage.getItem("streamguard-token") && make("p", { className: "problem" }, "That token was not accepted.");
  const onsubmit = (submission) => {
    submission.preventDefault();
    localStorage.setItem("streamguard-token", token.value.trim());
    route();
  };
  const form = make("form", { onsubmit }, make("label", {}, "Token", token), wasWrong, controls(make("button", { className: "primary" }, "Open")));
  return { parts: [card("This monitor needs its token", note("It is the value of STREAMGUARD_WEB_TOKEN. This browser will remember it."), form)] };
}

const SCREENS = {
  series: (id, event) =>
    id
      ? seriesScreen(encodeURIComponent(id), event)
      : listScreen("Series", listing("series", seriesItem, { find: "Find a series", nothing: "No readings have come yet." })),
  events: () => {
    const options = { find: "Find an event", choices: { Alerts: "alerts", "All events": "all" }, nothing: "None yet." };
    return listScreen("Events", listing("events", (event) => eventItem(event), options));
  },
  logbook: () => {
    const list = listing("entries", entryItem, { find: "Find an entry", nothing: "No entries yet." });
    return listScreen("Logbook", list, newEntry("New entry"), button("Export", exportLogbook));
  },
};

function showStatus(state, problem) {
  const [text, kind] = STATES[state];
  Object.assign($("pulse"), { textContent: text, className: `tag ${kind}` });
  const alerts = monitor.critical + monitor.warning;
  document.title = alerts ? `(${alerts}) streamguard` : "streamguard";
  const { consumer_group: group, partitions, logbook_is_kept: isKept } = monitor;
  const share = partitions?.length ? `only the series of ${partitions.length > 1 ? "partitions" : "partition"} ${partitions.join(", ")}` : "no partitions now";
  const cautions = [
    problem,
    monitor.notifications_failing && "A receiver of notifications cannot be reached. It is being tried again.",
    isKept === false && location.hash === "#/logbook" && "Entries last only as long as this run. Start it with --state to keep them, or export them.",
  ];
  fill($("notices"), [cautions, group && share], () => [
    group && note(`This is one worker of the consumer group ${group}. It shows ${share}. Its logbook is the whole group's.`),
    ...cautions.map((caution) => caution && make("p", { className: "caution" }, caution)),
  ]);
}

let current, timer;

function show(next) {
  current?.close?.();
  current = next;
  $("screen").replaceChildren(...current.parts);
}

async function tick() {
  clearTimeout(timer);
  const mine = current;
  if (!mine.refresh || mine.isBusy) return;
  mine.isBusy = true;
  try {
    if (!document.hidden) {
      monitor = await api("status");
      await mine.refresh();
      showStatus(monitor.state);
    }
  } catch (error) {
    if (error.status === 401) return show(tokenScreen());
    if (error instanceof Refusal) showStatus(monitor.state ?? "lost", error.message);
    else if (error instanceof TypeError || error instanceof SyntaxError) showStatus("lost", "The monitor does not answer, so what is shown is out of date.");
    else throw error;
  } finally {
    mine.isBusy = false;
    if (mine === current) timer = setTimeout(tick, REFRESH);
  }
}

function route() {
  const [, name = "", ...rest] = location.hash.split("/");
  const isKnown = Object.hasOwn(SCREENS, name);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${isKnown ? name : ""}` ? "page" : null;
  show(isKnown ? SCREENS[name](...rest) : nowScreen());
  scrollTo(0, 0);
  tick();
}

addEventListener("hashchange", route);
document.addEventListener("visibilitychange", tick);
route();
