// Draws the list of cards and the selected event.

const [PAGE_SIZE, MEMBERS_SHOWN] = [48, 40];
const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const cameraKey = (item) => `${item.time === null || item.kind === "photos" ? item.source : (item.recording ?? item.source)} ${item.topic}`;

class Pictures {
  constructor(store, embedded = {}) {
    Object.assign(this, { store, embedded });
  }

  /** Shows the first of `names` that loads. `onMissing` is given how many did not. */
  show(element, names, onMissing = () => {}) {
    const addresses = names.filter(Boolean).map((name) => this.embedded[name] ?? this.store.address(name));
    const attempt = (at) => {
      element.removeAttribute("src"); // else the last event's picture stays until this one has loaded
      element.onerror = () => attempt(at + 1);
      if (at < addresses.length) element.src = addresses[at];
      onMissing(at, at === addresses.length);
    };
    attempt(0);
  }
}

class CardList {
  constructor(pictures, explain) {
    Object.assign(this, { pictures, explain, elements: new Map(), start: 0 });
  }

  cardOf(target) {
    return [...this.elements].find(([, element]) => element.contains(target))?.[0];
  }

  show(cards, current, unsaved) {
    if (current >= 0 || this.start >= cards.length) this.start = Math.max(0, current - (current % PAGE_SIZE));
    const page = cards.slice(this.start, this.start + PAGE_SIZE);
    this.elements = new Map(page.map((card) => [card, this.elements.get(card) ?? this.make(card)]));
    const [list, elements] = [byId("cards"), [...this.elements.values()]];
    if (list.children.length !== elements.length || elements.some((element, at) => list.children[at] !== element)) {
      list.replaceChildren(...elements);
    }
    for (const [card, element] of this.elements) {
      const isSaved = !unsaved.size || !card.events.some(({ id }) => unsaved.has(id));
      element.dataset.verdict = (isSaved && verdictOf(card)) || "";
      element.setAttribute("aria-current", card === cards[current]);
      element.querySelector(".verdict").textContent = isSaved ? (verdictOf(card) ?? "") : "not saved yet";
      element.querySelector(".why").textContent = card.events[0].label ?? this.explain(card.events[0]);
    }
    byId("page").textContent = cards.length ? `${this.start + 1}–${this.start + page.length} of ${number(cards.length)}` : "";
    byId("previous").disabled = this.start === 0;
    byId("next").disabled = this.start + page.length >= cards.length;
  }

  make({ events }) {
    const [element, [event]] = [fromTemplate("card"), events];
    const part = (selector) => element.querySelector(selector);
    this.pictures.show(part("img"), [event.crop], (_, isMissing) => {
      if (isMissing) part("figure").append(Object.assign(document.createElement("figcaption"), { textContent: "No picture" }));
    });
    part(".rank").textContent = rankName(event);
    part(".count").textContent = events.length > 1 ? `${number(events.length)} alike` : "";
    part(".score").textContent = joined([`score ${shownScore(event)}`, event.time !== null && clock(event.time, 1), event.new && "new"]);
    part(".score").classList.toggle("on", event.on_path);
    part(".score").title = placeName(event);
    part("bdi").textContent = part(".source").title = fullName(event);
    return element;
  }
}

class Stage {
  constructor(pictures, explain, timelineOf) {
    Object.assign(this, { pictures, explain, timelineOf });
  }

  show(card, event) {
    byId("stage").hidden = !card;
    if (!card) return byId("clip").firstElementChild.pause();
    const isAnother = event !== this.event;
    if (isAnother) this.showPictures(event);
    if (isAnother || card !== this.card) this.showMembers(card, event);
    Object.assign(this, { card, event });
    const count = judgedBy(card).length;
    for (const button of byId("actions").querySelectorAll("[value]")) {
      button.textContent = `${button.value === "accepted" ? "Accept" : "Reject"}${count > 1 ? ` all ${number(count)}` : ""}`;
      button.setAttribute("aria-pressed", button.value === verdictOf(card));
    }
    for (const name of ["label", "note"]) {
      if (isAnother || document.activeElement !== byId(name)) byId(name).value = event[name] ?? "";
    }
    byId("like").disabled = !event.group;
    byId("like").title = event.group ? "" : "This event has no embedding: scan its recording again";
    byId("facts").textContent = factsOf(event);
    byId("origin").textContent = originOf(event);
    byId("why").textContent = this.explain(event);
    const timeline = this.timelineOf(event);
    if (byId("own-timeline").firstChild !== timeline.element) byId("own-timeline").replaceChildren(timeline.element);
    timeline.mark(event);
  }

  /** Fills the window with the frame or the clip, or ends that. */
  enlarge(name) {
    for (const id of ["frame", "clip"]) byId(id).classList.toggle("full", id === name && !byId(id).matches(".full"));
  }

  showPictures(event) {
    const [image, marks, caption] = byId("frame").children;
    this.pictures.show(image, [event.image, event.overlay], (failed, isMissing) => {
      const beside = "Keep report.html in its folder, beside cards/, frames/ and clips/.";
      if (!event.image) caption.textContent = "No picture was made of this event: scan again with a higher --top.";
      else caption.textContent = failed ? `${isMissing ? "The picture" : "The full frame"} is not here. ${beside}` : "";
    });
    const [x0, y0, x1, y1] = event.box;
    const margin = event.width / 200;
    const box = { x: x0 - margin, y: y0 - margin, width: x1 - x0 + 2 * margin, height: y1 - y0 + 2 * margin };
    marks.setAttribute("viewBox", `0 0 ${event.width} ${event.height}`);
    for (const [name, value] of Object.entries(box)) marks.firstElementChild.setAttribute(name, value);
    marks.firstElementChild.classList.toggle("on", event.on_path);
    this.pictures.show(byId("crop").firstElementChild, [event.crop]);
    const [video, note] = byId("clip").children;
    byId("clip").hidden = !event.clip;
    video.autoplay = !matchMedia("(prefers-reduced-motion)").matches;
    this.pictures.show(video, [event.clip], (_, isMissing) => (note.textContent = isMissing ? "The clip is not here." : ""));
  }

  /** A large group is shown from end to end, so that a stranger in it can be noticed. */
  showMembers({ events }, chosen) {
    const step = Math.ceil(events.length / MEMBERS_SHOWN);
    const shown = events.length > 1 ? events.filter((event, at) => at % step === 0 || event === chosen) : [];
    const hadFocus = byId("members").contains(document.activeElement);
    const buttons = shown.map((event) => {
      const button = Object.assign(document.createElement("button"), { type: "button", title: factsOf(event) });
      const image = button.appendChild(Object.assign(document.createElement("img"), { alt: rankName(event) }));
      this.pictures.show(image, [event.crop]);
      button.dataset.id = event.id;
      button.setAttribute("aria-current", event === chosen);
      return button;
    });
    const more = shown.length && shown.length < events.length ? [`${shown.length} of ${number(events.length)}`] : [];
    byId("members").replaceChildren(...buttons, ...more);
    byId("members").hidden = !shown.length;
    if (hadFocus) buttons[shown.indexOf(chosen)]?.focus();
  }
}
