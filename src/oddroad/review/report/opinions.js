// What is said of events: what the folder holds, and over it this browser's changes, field by field.

const OPINION = ["verdict", "label", "note", "drawn"];
const NOTHING_SAID = { verdict: null, label: null, note: null, drawn: null, changed: {} };
const isSame = (one, other) => one === other || asText(one) === asText(other);
const millisecondsOf = (time) => Date.parse(time) || 0;

/** A line of reviewed.jsonl. Nanoseconds are too long for JavaScript's numbers, and came as text. */
function lineText(line) {
  return `${JSON.stringify(line).replace(/([{,]"\w+_ns":)"(-?\d+)"/g, "$1$2")}\n`;
}

class Opinions {
  /** `store.lines` are the changes that the folder lacks. Each has its event, `changed` (when) and `was` (from what). */
  constructor(scan, store, { opinions: filed, known }) {
    Object.assign(this, { scan, store, filed: new Map(), ownTimes: new Set(), known: new Set(known) });
    // Things that were judged in this browser and that the file lacks: after a lower --top, or another --rate.
    for (const line of store.isSent ? [] : store.lines.values())
      if (OPINION.some((name) => line[name]) && scan.lacks(line, this.known)) scan.adopt(line);
    this.take(filed, [...store.lines.keys()]);
  }

  /** Takes what the folder now holds, and the ids of lines that have changed. Returns whether a verdict did. */
  take(filed, ids = []) {
    const { scan, store } = this;
    for (const opinion of filed) {
      this.filed.set(opinion.id, opinion);
      if (opinion.added && !scan.byId.has(opinion.id)) scan.adopt(opinion.added);
      if (opinion.drawn) scan.keptFrames.set(frameKey(opinion), opinion.picture);
    }
    for (const line of ids.map((id) => store.lines.get(id))) if (line?.added && scan.lacks(line, this.known)) scan.adopt(line);
    const events = [...filed.map(({ id }) => id), ...ids].map((id) => scan.byId.get(id)).filter(Boolean);
    return events.filter((event) => event.verdict !== this.settle(event).verdict).length > 0;
  }

  /** Of each field, the later word holds. */
  settle(event) {
    const filed = this.filed.get(event.id) ?? NOTHING_SAID;
    event.changed = { ...filed.changed };
    for (const name of OPINION) event[name] = filed[name];
    const line = this.store.lines.get(event.id);
    for (const name of this.unfiledFields(event)) [event[name], event.changed[name]] = [line[name], line.changed[name]];
    return event;
  }

  unfiledFields({ id }) {
    const [own, filed] = [this.store.lines.get(id) ?? NOTHING_SAID, this.filed.get(id) ?? NOTHING_SAID];
    return OPINION.filter((name) => millisecondsOf(own.changed[name]) > millisecondsOf(filed.changed[name]));
  }

  /** A step gives the field `name` a `value` at a `time`. `before` has the earlier values, by event. */
  say({ before, name, value, time }) {
    for (const event of before.keys()) this.change(event, name, value, time);
  }

  /**
   * Leaves the events of which another tab has spoken since, and returns how many those are.
   * It is dated just after the step, so that it also yields to a word that has not yet arrived here.
   */
  undo({ before, name, value, time }) {
    const changed = [...before.keys()].filter((event) => !isSame(before.get(event), value));
    const own = changed.filter((event) => isSame(event[name], value) && this.ownTimes.has(millisecondsOf(event.changed?.[name])));
    for (const event of own) this.change(event, name, before.get(event), time);
    return changed.length - own.length;
  }

  change(event, name, value, time) {
    if (isSame(event[name], value)) return;
    // Another machine's clock may be ahead, and what is said here must still follow what was seen here.
    const when = Math.max(time, millisecondsOf(event.changed?.[name]) + 1);
    const line = this.ownLine(event);
    line.was[name] = this.store.isSent ? event[name] : (this.filed.get(event.id) ?? NOTHING_SAID)[name];
    [line[name], line.changed[name]] = [value, new Date(when).toISOString()];
    line.judged = line.changed[name];
    if (isSame(line.was[name], value)) {
      delete line.was[name]; // put back, so there is nothing to tell the folder
      delete line.changed[name];
    }
    this.store.keep(line);
    this.ownTimes.add(millisecondsOf(this.settle(event).changed[name]));
  }

  /** The event, with only this browser's changes in `changed` and `was`. */
  ownLine(event) {
    const [own, names] = [this.store.lines.get(event.id), this.unfiledFields(event)];
    const ownPart = (part) => Object.fromEntries(names.map((name) => [name, own[part][name]]));
    const fields = Object.fromEntries([...this.scan.fields, ...OPINION].map((name) => [name, event[name] ?? null]));
    const judged = Object.values(event.changed ?? {}).reduce((a, b) => (millisecondsOf(a) > millisecondsOf(b) ? a : b), null);
    return { ...fields, judged, changed: ownPart("changed"), was: ownPart("was") };
  }

  /** Everything that was said. What the folder holds keeps its own times, so that it overrules nothing later. */
  exported() {
    const isSpokenOf = (event) => OPINION.some((name) => event[name]) || this.unfiledFields(event).length;
    const isUndone = (event) => event.added && !event.verdict && !this.filed.has(event.id);
    const spoken = [...this.scan.byId.values()].filter((event) => isSpokenOf(event) && !isUndone(event));
    const lines = spoken.map((event) => {
      const line = this.ownLine(event);
      for (const name of OPINION) if (event[name] && event.changed[name]) line.changed[name] = event.changed[name];
      return line;
    });
    const strays = this.store.isSent ? [...this.store.lines.values()].filter(({ id }) => !this.scan.byId.has(id)) : [];
    return [...lines, ...strays].map(lineText);
  }
}
