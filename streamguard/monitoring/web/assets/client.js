// Talks to the monitor, and has the small parts that every screen is made of. Users' text is only ever set as text.

const $ = (id) => document.getElementById(id);
let monitor = { timezone: "UTC" }; // its latest status

class Refusal extends Error {}

/** Paths are relative, so that the page works behind a proxy's prefix. */
async function api(path, entry) {
  const token = localStorage.getItem("streamguard-token");
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...(entry && { "Content-Type": "application/json" }) };
  const response = await fetch(`api/${path}`, { method: entry ? "POST" : "GET", headers, body: entry && JSON.stringify(entry) });
  const content = await response.json();
  if (!response.ok) throw Object.assign(new Refusal(content.error), { status: response.status });
  return content;
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 || noun.endsWith("s") ? "" : "s"}`;
const number = (value) => value?.toLocaleString("en", Math.abs(value) < 1e5 ? { maximumSignificantDigits: 6 } : {}) ?? "no value";
const tag = (text, kind = text) => text && make("span", { className: `tag ${kind}` }, text);
const note = (...text) => make("p", { className: "note" }, ...text);
const button = (text, onclick, properties) => make("button", { type: "button", onclick, ...properties }, text);
const controls = (...buttons) => make("div", { className: "controls" }, ...buttons);
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function card(title, ...content) {
  const [heading, ...beside] = [title].flat();
  const top = make("div", { className: "title-row" }, make("h2", {}, heading), ...beside);
  return make("section", { className: "card", ariaLabel: heading }, top, ...content);
}

/** A time on the monitor's wall clock, as in 2025-03-01 14:05:00. */
const wallClock = (time) => new Date(time).toLocaleString("sv", { timeZone: monitor.timezone });

/** A time or a position. The date is left out today. */
function moment(place) {
  if (typeof place === "number") return `reading ${place.toLocaleString("en")}`;
  return wallClock(place).replace(wallClock(monitor.now).slice(0, 11), "");
}

function period(start, end) {
  if (end === null) return `since ${moment(start)}`;
  return moment(start) === moment(end) ? moment(start) : `${moment(start)} to ${moment(end)}`;
}

/** Fills an element again only when its data have changed, so that a click or a selection is not lost. */
function fill(element, data, children) {
  const key = JSON.stringify(data);
  if (element.shown !== key) element.replaceChildren(...children(data).filter(Boolean));
  element.shown = key;
}

/** Keeps the item of each record that has not changed. */
function fillList(list, records, item, nothing) {
  const old = new Map([...list.children].map((child) => [child.shown, child]));
  const items = records.map((record) => {
    const shown = JSON.stringify(record);
    return old.get(shown) ?? Object.assign(item(record), { shown });
  });
  if (!items.length) items.push(old.get(nothing) ?? make("li", { className: "empty", shown: nothing }, nothing));
  for (const child of [...list.children]) if (!items.includes(child)) child.remove();
  items.forEach((each, place) => list.children[place] === each || list.insertBefore(each, list.children[place] ?? null));
}

/** A list from the API that can be searched and paged. Returns its `parts`, and `refresh`. */
function listing(path, item, { nothing, find, size = 50, choices, show = "all" }) {
  const search = find && make("input", { type: "search", placeholder: find, ariaLabel: find, maxLength: 200 });
  const choice = choices && make("select", { ariaLabel: "Show" }, ...Object.entries(choices).map((pair) => new Option(...pair)));
  const [list, place] = [make("ul", { className: "listing" }), make("span", { className: "note" })];
  let [offset, asked] = [0, 0];
  const turn = (pages) => () => ((offset = Math.max(offset + pages * size, 0)), refresh());
  const [earlier, later] = [button("Previous", turn(-1)), button("Next", turn(1))];
  const pager = Object.assign(controls(earlier, later, place), { hidden: true });

  async function refresh() {
    const mine = ++asked;
    const query = new URLSearchParams({ q: search?.value ?? "", show: choice?.value ?? show, offset, limit: size });
    const { total, [path]: records } = await api(`${path}?${query}`);
    if (mine !== asked) return;
    if (offset && offset >= total) return turn(-1)();
    fillList(list, records, item, search?.value ? "Nothing matches." : nothing);
    pager.hidden = total <= size;
    [earlier.disabled, later.disabled] = [!offset, offset + size >= total];
    place.textContent = `${number(offset + 1)} to ${number(offset + records.length)} of ${number(total)}`;
    return total;
  }

  let typing;
  const restart = () => (clearTimeout(typing), (offset = 0), (typing = setTimeout(refresh, 150)));
  const finder = search && make("div", { className: "controls finder", oninput: restart }, search, choice);
  return { parts: [finder, list, pager], refresh };
}

let fading;
function toast(...content) {
  $("toast").replaceChildren(...content.filter(Boolean));
  $("toast").hidden = false;
  clearTimeout(fading);
  fading = setTimeout(() => ($("toast").hidden = true), 10000);
}
