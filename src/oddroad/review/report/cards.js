// The list of cards, a page at a time.

const CARDS_A_PAGE = 48;

class CardList {
  /** `explain(event)` says why an event is where it is. */
  constructor(pictures, explain) {
    Object.assign(this, { pictures, explain, elements: new Map(), start: 0 });
  }

  cardOf(target) {
    return [...this.elements].find(([, element]) => element.contains(target))?.[0];
  }

  show(cards, current, unsaved) {
    if (current >= 0 || this.start >= cards.length) this.start = Math.max(0, current - (current % CARDS_A_PAGE));
    const page = cards.slice(this.start, this.start + CARDS_A_PAGE);
    this.elements = new Map(page.map((card) => [card, this.elements.get(card) ?? this.make(card)]));
    setChildren(byId("cards"), [...this.elements.values()]);
    for (const [card, element] of this.elements) {
      const part = (selector) => element.querySelector(selector);
      const isSaved = !unsaved.size || !card.events.some(({ id }) => unsaved.has(id));
      this.pictures.showCloseUp(part("figure"), card.events[0]);
      element.dataset.verdict = (isSaved && verdictOf(card)) || "";
      element.setAttribute("aria-current", card === cards[current]);
      setText(part(".verdict"), isSaved ? (verdictOf(card) ?? "") : "not saved yet");
      setText(part(".label"), labelsText(card.events));
      part(".kind").hidden = Boolean(part(".label").textContent);
      const note = card.events.find((event) => event.note)?.note;
      setText(part(".why"), note ? `✎ ${note}` : this.explain(card.events[0]));
    }
    byId("page").textContent = rangeText(this.start, page.length, cards.length);
    byId("previous").disabled = this.start === 0;
    byId("next").disabled = this.start + page.length >= cards.length;
    byId("page").parentElement.hidden = cards.length <= CARDS_A_PAGE;
  }

  /** The keyboard's focus follows, if it was in the list. */
  scrollTo(card, hadFocus) {
    const element = this.elements.get(card);
    element?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (hadFocus) element ? element.focus({ preventScroll: true }) : document.activeElement.blur();
  }

  make({ events }) {
    const [element, [event]] = [fromTemplate("card"), events];
    const part = (selector) => element.querySelector(selector);
    const newCount = countOf(events, "new");
    part(".rank").textContent = rankName(event);
    part(".count").textContent =
      events.length > 1 ? `${number(events.length)} ${event.kind === "roadworks" ? "events" : "alike"}` : "";
    part(".kind").textContent = event.kind;
    element.dataset.kind = kindOf(event);
    part(".new").textContent = newCount ? `${events.length > 1 ? `${number(newCount)} ` : ""}new` : "";
    part(".score").textContent = joined([scoreText(event), event.time !== null && clock(event.time, 1)]);
    part(".score").classList.toggle("on", event.on_path);
    part(".score").classList.toggle("drawn", Boolean(event.added));
    part(".score").title = event.added ? "" : placeName(event);
    part("bdi").textContent = part(".source").title = fullName(event);
    return element;
  }
}
