// Joins the parts: filters, keys, verdicts and undo.

const RECORDINGS_AT_ONCE = 100;
const data = JSON.parse(byId("data").textContent);
const { summary } = data;
const store = data.server ? new ServerStore(data.server) : new BrowserStore(data);
const vectorsComing = store.vectors();
const filters = byId("filters");

const { events, fields } = readEvents(JSON.parse(byId("table").textContent));
const listedCount = events.filter(({ rank }) => rank).length;
const earlier = store.earlierEvents(events);
const teaching = await openTeaching();
const queue = new Queue(teaching);
const cameras = new Map(summary.recordings.map((recording) => [cameraKey(recording), { recording, events: [] }]));
for (const event of events) {
  const key = cameraKey(event);
  if (!cameras.has(key)) cameras.set(key, { recording: event, events: [] });
  cameras.get(key).events.push(event);
}

const pictures = new Pictures(store, data.embedded);
const list = new CardList(pictures, explain);
const stage = new Stage(pictures, explain, (event) => {
  const camera = cameras.get(cameraKey(event));
  return (camera.timeline ??= new Timeline(camera.recording, camera.events, reveal));
});
const undoable = [];
let [current, chosen] = [-1, null];
let [pictureQuery, message] = [null, ""];

/** An event reads its fields from the columns when asked, since copying them all would delay the page. */
function readEvents({ columns, merits }) {
  class ScanEvent {
    constructor(row) {
      this.row = row;
      this.id = columns.id.values[row];
      this.merit = merits[row];
      this.verdict = this.label = this.note = this.judged = null;
    }
  }
  for (const [name, { values, places }] of Object.entries(columns)) {
    const get = function () {
      return values[places ? places[this.row] : this.row];
    };
    if (name !== "id") Object.defineProperty(ScanEvent.prototype, name, { get });
  }
  const read = merits.map((_, row) => new ScanEvent(row));
  for (const { row, ...opinion } of data.opinions) Object.assign(read[row], opinion);
  return { events: read, fields: Object.keys(columns) };
}

async function openTeaching() {
  // Events that only this browser knows of have no vector; their rows go between the events' and the absent.
  const [given, { size, nearest }, count] = [await vectorsComing, data.teaching, events.length];
  const vectors = earlier.length ? new Int8Array(given.length + earlier.length * size) : given;
  if (earlier.length) {
    vectors.set(given.subarray(0, count * size));
    vectors.set(given.subarray(count * size), (count + earlier.length) * size);
    for (const found of Object.values(nearest)) {
      found.rows = [...found.rows.map((row) => (row < count ? row : row + earlier.length)), ...earlier.map(() => -1)];
      found.likeness.push(...earlier.map(() => 0));
    }
  }
  for (const event of earlier) events.push({ ...event, row: events.length, merit: 0 });
  return new Teaching(data.teaching, vectors, events);
}

function explain(event) {
  if (queue.likenesses) return `${percent(queue.likenesses[event.row])} like the query`;
  const reason = teaching.reason(event);
  return reason ? reasonText(reason) : "";
}

function draw() {
  list.show(queue.cards, current, store.unsaved);
  stage.show(queue.cards[current], chosen);
  const tally = { accepted: 0, rejected: 0, null: 0 };
  for (const event of queue.shown) tally[event.verdict]++;
  const of = queue.shown.length < events.length ? `${number(queue.shown.length)} of ` : "";
  byId("tally").textContent = joined([
    of + counted(events.length, "event"),
    `${number(tally.accepted)} accepted`,
    `${number(tally.rejected)} rejected`,
    `${number(tally.null)} open`,
  ]);
  byId("nothing").hidden = current >= 0;
  byId("nothing").textContent = queue.cards.length ? "Nothing here is left to review. Choose a card to see it again." : "No events.";
  byId("undo").disabled = !undoable.length;
  drawStatus();
}

function drawStatus() {
  byId("saved").textContent = store.status;
  byId("saved").classList.toggle("failing", Boolean(store.failure));
  const alert = store.alert || message;
  if (byId("alert").textContent !== alert) byId("alert").textContent = alert;
  byId("alert").hidden = !alert;
}

/** -1 selects nothing, so that a key has nothing to judge. */
function select(at, event = queue.cards[at]?.events[0]) {
  [current, chosen] = [at, event];
  const hadFocus = byId("cards").contains(document.activeElement);
  draw();
  const element = list.elements.get(queue.cards[at]);
  element?.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (hadFocus) element ? element.focus({ preventScroll: true }) : document.activeElement.blur();
}

function step(by) {
  if (queue.cards.length) select(Math.max(0, Math.min(current < 0 ? list.start : current + by, queue.cards.length - 1)));
}

function stepWithinGroup(by) {
  const members = queue.cards[current]?.events;
  if (members) select(current, members.at((members.indexOf(chosen) + by) % members.length));
}

function reveal(event) {
  const find = () => queue.cards.findIndex((card) => card.events.includes(event));
  if (find() < 0) goTo(new URLSearchParams());
  select(find(), event);
}

// The address holds the filters, and is all that they are read from: so Back and reloading agree with them.
function goTo(wanted, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", `#${wanted}`);
  applyAddress();
}

function applyAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const field of filters.querySelectorAll("[name]")) {
    const value = wanted.get(field.name) ?? "";
    if (field.type === "checkbox") field.checked = Boolean(value);
    else if (field.value !== value) field.value = value;
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  const { review, place, recording, words, score, new: onlyNew, singly, like } = Object.fromEntries(new FormData(filters));
  const sought = words.trim().toLowerCase();
  const isShown = (event) =>
    (!review || (event.verdict ?? "open") === review) &&
    (!place || event.on_path === (place === "on")) &&
    (!recording || cameraKey(event) === recording) &&
    (!sought || joined([event.label, event.note, fullName(event)]).toLowerCase().includes(sought)) &&
    (!score || Math.max(event.score, Number(shownScore(event))) >= Number(score)) &&
    (!onlyNew || event.new);
  const example = queue.byId.get(like);
  const query = example ? { name: rankName(example), vector: teaching.vector(example.row) } : like && pictureQuery;
  byId("query").hidden = !query;
  byId("query").firstElementChild.textContent = query ? `Most like ${query.name} first.` : "";
  queue.deal(isShown, !singly, query ? teaching.likenesses(query.vector) : null);
  list.start = 0;
  select(queue.nextOpen(0));
}

function applyForm(replace) {
  goTo(new URLSearchParams([...new FormData(filters)].filter(([, value]) => value)), replace);
}

function queryBy(like) {
  filters.elements.like.value = like;
  applyForm();
}

async function queryByPicture(file) {
  message = "Looking at the picture…";
  drawStatus();
  try {
    pictureQuery = { name: file.name, vector: await store.embed(file) };
    message = "";
    queryBy("picture");
  } catch (error) {
    message = error.message;
    drawStatus();
  }
}

function record(opinions) {
  const judged = new Date().toISOString();
  const changed = opinions.map((opinion) => Object.assign(queue.byId.get(opinion.id), opinion, { judged }));
  store.save(opinions, changed, fields);
  message = "";
  teaching.learn();
}

function say(about, name, value) {
  const opinions = about.map(({ id }) => ({ id, [name]: value }));
  const before = about.map((event) => ({ id: event.id, [name]: event[name] }));
  undoable.push({ before, chosen, shown: queue.shown, cards: queue.cards });
  delete undoable.at(-20)?.cards; // each is a whole ranking
  record(opinions);
}

function judge(verdict, onlyChosen = false) {
  const card = queue.cards[current];
  if (!card) return;
  say(onlyChosen ? [chosen] : verdict ? judgedBy(card) : card.events, "verdict", verdict);
  if (onlyChosen) queue.split(current, chosen);
  queue.rankFrom(current + 1);
  select(verdict ? queue.nextOpen(current + 1) : current);
}

function undo() {
  const last = undoable.pop();
  if (!last) return;
  record(last.before);
  if (last.shown === queue.shown && last.cards) queue.cards = last.cards;
  reveal(last.chosen);
}

function onNews(opinions) {
  let hasTaught = false;
  for (const { id, verdict, label, note, judged } of opinions) {
    const event = queue.byId.get(id);
    hasTaught ||= Boolean(event) && event.verdict !== verdict;
    if (event) Object.assign(event, { verdict, label, note, judged });
  }
  if (hasTaught) teaching.learn();
  if (!queue.cards) return;
  if (hasTaught) queue.rankFrom(current + 1);
  if (opinions.length) draw();
  else drawStatus();
}

function exportReviewed() {
  const lines = events.filter((event) => event.verdict || event.judged).map((event) => lineOf(event, fields));
  message = lines.length ? "" : "Nothing has been judged yet.";
  drawStatus();
  if (!lines.length) return;
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  Object.assign(document.createElement("a"), { href, download: "reviewed.jsonl" }).click();
}

const isTroubled = ({ recording }) => Boolean(lossText(recording));

function showMoreRecordings() {
  const [rows, all] = [byId("timelines"), [...cameras.values()].sort((a, b) => isTroubled(b) - isTroubled(a))];
  for (const camera of all.slice(rows.children.length, rows.children.length + RECORDINGS_AT_ONCE)) {
    rows.append(new Timeline(camera.recording, camera.events, reveal, () => byId("recordings").close()).element);
  }
  byId("more-recordings").hidden = rows.children.length === all.length;
}

function describeScan() {
  byId("summary").textContent = summaryText(summary, listedCount);
  for (const problem of [...summary.problems, ...(summary.notes ?? [])]) {
    byId("problems").appendChild(document.createElement("li")).textContent = problem;
  }
  const troubles = Math.max(summary.problems.length, [...cameras.values()].filter(isTroubled).length);
  if (troubles) byId("show-recordings").textContent = counted(troubles, "problem");
  byId("show-recordings").classList.toggle("failing", troubles > 0);
  for (const [key, { recording, events: own }] of cameras) {
    const option = Object.assign(new Option(ending(cameraName(recording), 28), key), { title: cameraName(recording) });
    if (own.length) filters.elements.recording.append(option);
  }
}

const MOVES = {
  arrowright: () => step(1),
  j: () => step(1),
  arrowleft: () => step(-1),
  k: () => step(-1),
  ".": () => stepWithinGroup(1),
  ",": () => stepWithinGroup(-1),
};
// These do not repeat when held.
const ACTIONS = {
  a: (press) => judge("accepted", press.shiftKey),
  r: (press) => judge("rejected", press.shiftKey),
  u: (press) => judge(null, press.shiftKey),
  z: undo,
  m: () => (queue.likenesses ? queryBy("") : chosen?.group && queryBy(chosen.id)),
  l: () => byId("label").select(),
  n: () => byId("note").select(),
  f: () => stage.enlarge("frame"),
  c: () => stage.enlarge("clip"),
  escape: () => stage.enlarge(null),
  e: exportReviewed,
  "?": () => byId("keys").showModal(),
};

document.addEventListener("keydown", (press) => {
  if (document.querySelector("dialog[open]") || press.isComposing) return;
  if (press.target.matches("select, input:not([type=checkbox])")) {
    if (press.key === "Escape" || (press.key === "Enter" && press.target.matches("input"))) press.target.blur();
    return;
  }
  const key = press.key.toLowerCase();
  const action = MOVES[key] ?? ACTIONS[key];
  if (!action || press.altKey || ((press.ctrlKey || press.metaKey) && key !== "z")) return;
  press.preventDefault();
  if (!press.repeat || key in MOVES) action(press);
});

const onClick = (id, action) => byId(id).addEventListener("click", action);
const selectCardAt = ({ target }) => {
  const at = queue.cards.indexOf(list.cardOf(target));
  if (at >= 0 && at !== current) select(at);
};
onClick("cards", selectCardAt);
byId("cards").addEventListener("focusin", selectCardAt);
// The second click of a double click would judge the next card unseen, and so would a held Enter.
onClick("actions", ({ target, detail }) => target.matches("button[value]") && detail < 2 && judge(target.value));
byId("actions").addEventListener("keydown", (press) => press.repeat && press.target.matches("button") && press.preventDefault());
onClick("members", ({ target }) => target.closest("button") && select(current, queue.byId.get(target.closest("button").dataset.id)));
onClick("frame", ACTIONS.f);
onClick("like", () => queryBy(chosen.id));
onClick("query", ({ target }) => target.matches("button") && queryBy(""));
onClick("like-picture", () => byId("picture").click());
onClick("undo", undo);
onClick("export", exportReviewed);
onClick("previous", () => select(list.start - PAGE_SIZE));
onClick("next", () => select(list.start + PAGE_SIZE));
onClick("show-keys", ACTIONS["?"]);
onClick("show-filters", ({ target }) => target.setAttribute("aria-expanded", target.getAttribute("aria-expanded") !== "true"));
onClick("more-recordings", showMoreRecordings);
onClick("show-recordings", () => {
  if (!byId("timelines").children.length) showMoreRecordings();
  byId("recordings").showModal();
});
byId("picture").addEventListener("change", ({ target }) => {
  if (target.files.length) queryByPicture(target.files[0]);
  target.value = "";
});
for (const name of ["label", "note"]) {
  byId(name).addEventListener("change", ({ target }) => {
    say(name === "label" ? stage.card.events : [stage.event], name, target.value.trim() || null);
    draw();
  });
}
byId("label").addEventListener("focus", () => {
  const labels = new Set(events.map(({ label }) => label).filter(Boolean));
  byId("labels").replaceChildren(...[...labels].map((label) => new Option(label)));
});

let [typingIn, isPointing] = [null, false];
addEventListener("pointerdown", () => (isPointing = true));
addEventListener("keydown", () => (isPointing = false), true);
filters.addEventListener("input", ({ target }) => {
  applyForm(target === typingIn); // a word is one step of the history
  typingIn = target.matches("[name=words], [name=score]") ? target : null;
  if (isPointing && target.matches("select")) target.blur(); // gives the keys back
});
filters.addEventListener("focusout", () => (typingIn = null));
filters.addEventListener("submit", (submit) => submit.preventDefault());
addEventListener("popstate", applyAddress);
addEventListener("beforeunload", (leaving) => store.unsaved.size && leaving.preventDefault());

describeScan();
store.start(onNews, queue.byId);
applyAddress();
