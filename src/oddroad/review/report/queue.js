// The order in which events are shown: cards of lookalikes, ranked by merit and by what verdicts teach.

/** Goes on from where `review/teaching.py` left off, one verdict at a time. */
class Teaching {
  constructor(settings, vectors, events) {
    Object.assign(this, settings, { vectors, events });
    const absent = settings.absent.map((thing, at) => ({ ...thing, row: events.length + at, group: `absent ${at}` }));
    this.things = events.concat(absent);
    this.teachers = this.findTeachers();
  }

  vector(row) {
    return this.vectors.subarray(row * this.size, (row + 1) * this.size);
  }

  likeness(vector, row) {
    const { vectors, size, scale } = this;
    let sum = 0;
    for (let at = 0, from = row * size; at < size; at++) sum = (sum + vector[at] * vectors[from + at]) | 0;
    return Math.min(1, sum / scale ** 2);
  }

  /** Of every event to a vector. */
  likenesses(vector) {
    return new Float32Array(this.events.length).map((_, row) => this.likeness(vector, row));
  }

  /** The first event of a group with a verdict speaks for the rest that have it. */
  findTeachers() {
    const speakers = { accepted: new Map(), rejected: new Map() };
    for (const thing of this.things) {
      if (thing.verdict && thing.group && !speakers[thing.verdict].has(thing.group)) {
        speakers[thing.verdict].set(thing.group, thing.row);
      }
    }
    return { accepted: new Set(speakers.accepted.values()), rejected: new Set(speakers.rejected.values()) };
  }

  learn() {
    const before = this.teachers;
    this.teachers = this.findTeachers();
    for (const [verdict, { rows, likeness }] of Object.entries(this.nearest)) {
      const teachers = this.teachers[verdict];
      const offer = (row, teacher, value) => {
        if (value > likeness[row]) [rows[row], likeness[row]] = [teacher, value];
      };
      rows.forEach((teacher, row) => {
        if (teacher < 0 || teachers.has(teacher)) return;
        [rows[row], likeness[row]] = [-1, 0];
        for (const other of teachers) offer(row, other, this.likeness(this.vector(other), row));
      });
      for (const teacher of teachers) {
        if (before[verdict].has(teacher)) continue;
        this.likenesses(this.vector(teacher)).forEach((value, row) => offer(row, teacher, value));
      }
    }
  }

  pull(verdict, row) {
    const pulls = this.pulls[verdict];
    return pulls[Math.round(Math.max(0, Math.min(1, this.nearest[verdict].likeness[row])) * (pulls.length - 1))];
  }

  shift(row) {
    return this.pull("accepted", row) + this.pull("rejected", row);
  }

  /** What moved an open event, if anything did by enough to notice. */
  reason(event) {
    const shift = this.shift(event.row);
    if (event.verdict || Math.abs(shift) < 0.1) return null;
    const verdict = shift > 0 ? "accepted" : "rejected";
    const { rows, likeness } = this.nearest[verdict];
    return { verdict, teacher: this.things[rows[event.row]], likeness: likeness[event.row] };
  }
}

/** A card's events are a group's, or those of them that had one verdict when the cards were dealt. */
class Queue {
  constructor(teaching) {
    this.teaching = teaching;
    this.byId = new Map(teaching.events.map((event) => [event.id, event]));
    this.byMerit = teaching.events.toSorted((a, b) => b.merit - a.merit);
  }

  /** With `likenesses`, of each event to a query, the order is theirs. */
  deal(isShown, inGroups, likenesses) {
    const cards = new Map();
    const order = likenesses ? this.byMerit.toSorted((a, b) => likenesses[b.row] - likenesses[a.row]) : this.byMerit;
    this.shown = order.filter(isShown);
    for (const event of this.shown) {
      const group = inGroups && event.group;
      const key = group ? `${group} ${event.verdict}` : event.id;
      if (!cards.has(key)) cards.set(key, { events: [], merit: (this.byId.get(group) ?? event).merit });
      cards.get(key).events.push(event);
    }
    Object.assign(this, { cards: [...cards.values()], likenesses });
    this.rankFrom(0);
  }

  /** Cards before `start` have been passed, and stay where they are. */
  rankFrom(start) {
    if (this.likenesses) return;
    const rest = this.cards.slice(start);
    for (const card of rest) {
      card.priority = card.merit + this.teaching.shift(card.events[0].row) + (isOpen(card) ? 100 : 0);
    }
    this.cards = this.cards.slice(0, start).concat(rest.sort((a, b) => b.priority - a.priority));
  }

  /** The next open card from `start`, round the end; -1 if there is none. */
  nextOpen(start) {
    const after = this.cards.findIndex((card, at) => at >= start && isOpen(card));
    return after < 0 ? this.cards.findIndex(isOpen) : after;
  }

  /** Gives an event a card of its own, just before the one that it was on. */
  split(at, event) {
    const { events, merit } = this.cards[at];
    const rest = events.filter((other) => other !== event);
    if (rest.length) this.cards = this.cards.toSpliced(at, 1, { events: [event], merit }, { events: rest, merit });
  }
}

const isOpen = (card) => card.events.some((event) => !event.verdict);

/** A key never changes a verdict that was given elsewhere while the card still has open events. */
const judgedBy = (card) => (isOpen(card) ? card.events.filter((event) => !event.verdict) : card.events);

function verdictOf(card) {
  const { verdict } = card.events[0];
  return card.events.every((event) => event.verdict === verdict) ? verdict : isOpen(card) ? null : "mixed";
}
