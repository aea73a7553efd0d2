// The order in which events are shown: cards of lookalikes, ranked by merit and by what verdicts teach.

const isOpen = (card) => card.events.some((event) => !event.verdict);

function verdictOf(card) {
  const { verdict } = card.events[0];
  return card.events.every((event) => event.verdict === verdict) ? verdict : isOpen(card) ? null : "mixed";
}

/** A card's events are those of a group that had one verdict and one label when the cards were dealt. */
class Queue {
  constructor(scan, teaching) {
    Object.assign(this, { scan, teaching, cards: [], shown: [] });
    this.byMerit = scan.events.toSorted((a, b) => b.merit - a.merit);
  }

  /** `shown` are in the order of `byMerit`. With `likenesses`, of each event to a query, the order is theirs. */
  deal(shown, inGroups, likenesses) {
    const cards = new Map();
    this.shown = shown;
    if (likenesses) this.shown.sort((a, b) => (likenesses[b.row] ?? -1) - (likenesses[a.row] ?? -1));
    for (const event of this.shown) {
      const group = inGroups && event.group;
      const key = group ? `${group} ${event.verdict} ${event.label ?? ""}` : event.id;
      if (!cards.has(key)) cards.set(key, { events: [], merit: (this.scan.byId.get(group) ?? event).merit });
      cards.get(key).events.push(event);
    }
    Object.assign(this, { cards: [...cards.values()], likenesses });
    this.rankFrom(0);
  }

  /** Cards before `start` have been passed, and stay where they are. */
  rankFrom(start) {
    if (this.likenesses) return;
    const rest = this.cards.slice(start);
    const { shifts } = this.teaching;
    for (const card of rest) card.priority = card.merit + (shifts[card.events[0].row] ?? 0) + (isOpen(card) ? 100 : 0);
    this.cards = this.cards.slice(0, start).concat(rest.sort((a, b) => b.priority - a.priority));
  }

  /** The events, card by card; but the best matches of a query come first, whatever their cards. */
  inOrder() {
    return this.likenesses ? this.shown : this.cards.flatMap(({ events }) => events);
  }

  /** -1 if the event is not shown. */
  placeOf(event) {
    return this.cards.findIndex((card) => card.events.includes(event));
  }

  /** The next open card from `start`, round the end; -1 if there is none. */
  nextOpen(start) {
    const after = this.cards.findIndex((card, at) => at >= start && isOpen(card));
    return after < 0 ? this.cards.findIndex(isOpen) : after;
  }

  /** Of a thing that a reviewer added. Without a place, it waits for the next deal. */
  insert(event, at) {
    this.byMerit.push(event);
    if (at === undefined) return;
    this.shown = [...this.shown, event];
    this.cards = this.cards.toSpliced(at, 0, { events: [event], merit: 0 });
  }

  remove(event) {
    for (const name of ["byMerit", "shown"]) this[name] = this[name].filter((other) => other !== event);
    this.cards = this.cards.filter(({ events }) => events[0] !== event);
  }

  /** Gives some of a card's events a card of their own, just before the rest. */
  split(at, some) {
    const { events, merit } = this.cards[at];
    const rest = events.filter((event) => !some.includes(event));
    if (rest.length) this.cards = this.cards.toSpliced(at, 1, { events: some, merit }, { events: rest, merit });
  }
}
