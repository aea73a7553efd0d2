"use strict";
// Names come from users' files, so they only ever reach the page as textContent or title.

const PAGE_SIZE = 48;
const byId = (id) => document.getElementById(id);
const { summary, lines, embedded, key } = JSON.parse(byId("data").textContent);
const events = lines.map((line) => ({ ...JSON.parse(line), line }));
const storageKey = `oddroad:${key}`;
const verdicts = storedVerdicts();
let shown = events;
let current = 0;
let pageStart = null;

const label = (item) => (item.topic === null ? item.source : `${item.source}  ${item.topic}`);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

function storedVerdicts() {
  try {
    return JSON.parse(localStorage.getItem(storageKey)) ?? {};
  } catch {
    return {};
  }
}

function storeVerdict(id) {
  try {
    // Read again, because another report may be open.
    localStorage.setItem(storageKey, JSON.stringify({ ...storedVerdicts(), [id]: verdicts[id] }));
  } catch {
    window.onbeforeunload = (leaving) => leaving.preventDefault(); // storage is off: only an export keeps them
  }
}

function showSummary() {
  const seconds = summary.recordings.reduce((total, recording) => total + recording.duration, 0);
  const parts = [
    `${counted(summary.events, "event")}, ${summary.events_on_path.toLocaleString("en")} on the path`,
    `${clock(seconds)} in ${counted(summary.recordings.length, "recording")}`,
    `model ${summary.model.name} (${summary.model.weights_hash.slice(0, 12)})`,
    `threshold ${summary.model.threshold.toFixed(2)}`,
    `${summary.settings.rate} frames a second`,
  ];
  if (events.length < summary.events) parts.push(`the first ${events.length.toLocaleString("en")} are shown`);
  byId("summary").textContent = parts.join(" · ");
  byId("problems").hidden = summary.problems.length === 0;
  for (const problem of summary.problems) {
    byId("problems").querySelector("ul").appendChild(document.createElement("li")).textContent = problem;
  }
}

function showTimelines() {
  const eventsOf = new Map(summary.recordings.map((recording) => [label(recording), []]));
  for (const event of events) eventsOf.get(label(event)).push(event);
  for (const recording of summary.recordings) {
    const [row, name] = [fromTemplate("timeline"), label(recording)];
    const own = eventsOf.get(name);
    const x = (seconds) => (1000 * seconds) / (recording.duration || 1);
    const bar = (event) => {
      const [width, top] = [Math.max(3, x(event.end - event.start)), event.on_path ? 0 : 5];
      return `M${Math.min(x(event.start), 1000 - width)} ${top}h${width}V10h${-width}z`;
    };
    Object.assign(row.querySelector(".name"), { textContent: name, title: name });
    row.querySelector(".length").textContent = clock(recording.duration);
    row.querySelector("path.on").setAttribute("d", own.filter((event) => event.on_path).map(bar).join(""));
    row.querySelector("path.off").setAttribute("d", own.filter((event) => !event.on_path).map(bar).join(""));
    row.querySelector("svg").addEventListener("click", (click) => {
      const area = click.currentTarget.getBoundingClientRect();
      const time = (recording.duration * (click.clientX - area.left)) / area.width;
      const distance = (event) => Math.max(0, event.start - time, time - event.end);
      if (own.length) reveal(own.reduce((best, event) => (distance(event) < distance(best) ? event : best)));
    });
    byId("timelines").append(row);
    byId("recording").append(new Option(name, name));
  }
}

function makeCard(event, index) {
  const card = fromTemplate("card");
  const part = (name) => card.querySelector(`.${name}`);
  for (const name of ["crop", "overlay"]) if (event[name]) part(name).src = embedded[event[name]] ?? event[name];
  part("rank").textContent = `#${event.rank}`;
  part("place").textContent = event.on_path ? "on the path" : "off the path";
  part("place").classList.toggle("on", event.on_path);
  part("score").textContent = `score ${event.score.toFixed(1)}`;
  part("time").textContent = `${clock(event.start, 1)} – ${clock(event.end, 1)}`;
  Object.assign(part("source"), { textContent: label(event), title: label(event) });
  card.addEventListener("click", ({ target }) => {
    select(index);
    if (target.matches("button")) judge(verdicts[event.id] === target.value ? undefined : target.value);
    if (target.closest(".pictures")) byId("viewer").showModal();
  });
  return card;
}

function select(index, scroll = true) {
  current = Math.max(0, Math.min(index, shown.length - 1));
  const start = current - (current % PAGE_SIZE);
  if (start !== pageStart) {
    pageStart = start;
    const cards = shown.slice(start, start + PAGE_SIZE).map((event, offset) => makeCard(event, start + offset));
    byId("cards").replaceChildren(...cards);
  }
  refresh();
  if (scroll) byId("cards").children[current - start]?.scrollIntoView({ block: "nearest" });
}

function refresh() {
  [...byId("cards").children].forEach((card, offset) => {
    const verdict = verdicts[shown[pageStart + offset].id] ?? "";
    card.dataset.verdict = verdict;
    card.ariaCurrent = String(pageStart + offset === current);
    for (const button of card.querySelectorAll("button")) button.ariaPressed = String(button.value === verdict);
  });
  const total = (verdict) => events.filter((event) => verdicts[event.id] === verdict).length;
  const [accepted, rejected] = [total("accepted"), total("rejected")];
  const pageEnd = Math.min(pageStart + PAGE_SIZE, shown.length);
  byId("tally").textContent = `${counted(shown.length, "event")} · ${accepted} accepted · ${rejected} rejected`;
  byId("export").disabled = accepted + rejected === 0;
  byId("page").textContent = shown.length ? `${pageStart + 1}–${pageEnd} of ${shown.length}` : "";
  byId("previous").disabled = pageStart === 0;
  byId("next").disabled = pageEnd === shown.length;
  if (shown.length) fillViewer(shown[current]);
}

function fillViewer(event) {
  const [image, box] = byId("viewer").children;
  const [x0, y0, x1, y1] = event.box;
  const [across, down] = [(x) => `${(100 * x) / event.width}%`, (y) => `${(100 * y) / event.height}%`];
  // A page that was passed on alone has only the small overlay.
  image.onerror = () => Object.assign(image, { onerror: null, src: embedded[event.overlay] ?? "" });
  image.src = event.image ?? "";
  Object.assign(box.style, { left: across(x0), top: down(y0), width: across(x1 - x0), height: down(y1 - y0) });
}

function applyFilters() {
  const [place, recording, score, verdict] = ["place", "recording", "score", "verdict"].map((id) => byId(id).value);
  shown = events.filter(
    (event) =>
      (!place || event.on_path === (place === "on")) &&
      (!recording || label(event) === recording) &&
      (!score || event.score >= Number(score)) &&
      (!verdict || (verdicts[event.id] ?? "open") === verdict),
  );
  pageStart = null;
  select(0, false);
}

function reveal(event) {
  if (!shown.includes(event)) {
    byId("filters").reset();
    applyFilters();
  }
  select(shown.indexOf(event));
}

// A judged card stays until the filters next change, so that a slip can be mended.
function judge(verdict, step = 0) {
  if (!shown.length) return;
  verdicts[shown[current].id] = verdict;
  storeVerdict(shown[current].id);
  select(current + step);
}

function exportReviewed() {
  const reviewed = events.filter((event) => verdicts[event.id]);
  if (!reviewed.length) return;
  const text = reviewed.map((event) => `${event.line.slice(0, -1)}, "verdict": "${verdicts[event.id]}"}\n`);
  const href = URL.createObjectURL(new Blob(text, { type: "application/x-ndjson" }));
  Object.assign(document.createElement("a"), { href, download: "reviewed.jsonl" }).click();
}

const KEYS = {
  arrowright: () => select(current + 1),
  j: () => select(current + 1),
  arrowleft: () => select(current - 1),
  k: () => select(current - 1),
  a: () => judge("accepted", 1),
  r: () => judge("rejected", 1),
  u: () => judge(undefined),
  f: () => (byId("viewer").open || !shown.length ? byId("viewer").close() : byId("viewer").showModal()),
  e: exportReviewed,
};

document.addEventListener("keydown", (press) => {
  const action = KEYS[press.key.toLowerCase()];
  const belongsToField = press.target.matches("input") || (press.target.matches("select") && press.key.length > 1);
  if (!action || belongsToField || press.ctrlKey || press.metaKey || press.altKey) return;
  press.preventDefault();
  action();
});
byId("filters").addEventListener("input", applyFilters);
byId("filters").addEventListener("submit", (submit) => {
  submit.preventDefault();
  document.activeElement.blur();
});
byId("export").addEventListener("click", exportReviewed);
byId("previous").addEventListener("click", () => select(pageStart - PAGE_SIZE));
byId("next").addEventListener("click", () => select(pageStart + PAGE_SIZE));
byId("viewer").addEventListener("click", () => byId("viewer").close());

showSummary();
showTimelines();
applyFilters();
