// The scan as `page.py` gives it: its events, and the cameras that they are of.

const cameraKey = (item) =>
  `${item.time === null || item.kind === "photos" ? item.source : (item.recording ?? item.source)} ${item.topic}`;
const NO_DAY = "none";
const dayOf = (item) => item.utc?.slice(0, 10) ?? NO_DAY;
const dayOfCamera = ({ recording, events }) => dayOf(recording.utc ? recording : (events[0] ?? recording));
const lostSeconds = (recording, kind) => sum(recording[kind] ?? [], ([start, end]) => end - start);
const photosOf = (recording) => (recording.kind === "photos" ? (recording.samples ?? 0) : 0);

/** With a tail that was cut off. Photos have no length. */
function lengthOf(recording) {
  if (recording.kind === "photos") return 0;
  return (recording.unread ?? []).reduce((length, [, end]) => Math.max(length, end), recording.duration ?? 0);
}

function seenSeconds(recording) {
  return Math.max(0, lengthOf(recording) - lostSeconds(recording, "unread") - lostSeconds(recording, "blind"));
}

function sum(items, valueOf) {
  return items.reduce((total, item) => total + valueOf(item), 0);
}

const countOf = (events, field) => events.filter((event) => event[field]).length;

class Scan {
  constructor({ summary, kinds }, { columns, merits }) {
    // An event reads its fields from the columns when asked, since copying them all would delay the page.
    class ScanEvent {
      constructor(row) {
        this.row = row;
        this.id = columns.id.values[row];
        this.merit = merits[row];
        this.verdict = this.label = this.note = null;
      }
    }
    for (const [name, { values, places }] of Object.entries(columns)) {
      const get = function () {
        return values[places ? (places[this.row] ?? 0) : this.row];
      };
      if (name !== "id") Object.defineProperty(ScanEvent.prototype, name, { get });
    }
    Object.assign(this, { summary, fields: Object.keys(columns), events: [], byId: new Map() });
    this.cameras = new Map(summary.recordings.map((recording) => [cameraKey(recording), { recording, events: [] }]));
    merits.forEach((_, row) => this.add(new ScanEvent(row)));
    this.kinds = kinds.filter((kind) => columns.kind.values.includes(kind)).map((kind) => kind ?? UNNAMED);
  }

  add(event) {
    const key = cameraKey(event);
    if (!this.cameras.has(key)) this.cameras.set(key, { recording: event, events: [] });
    this.cameras.get(key).events.push(event);
    this.events.push(event);
    this.byId.set(event.id, event);
  }

  /** Lists things that were judged in this browser and that the page lacks: after a lower --top, or another --rate. */
  addEarlier(lines, knownIds) {
    const known = new Set(knownIds);
    const recordings = new Set([...this.summary.recordings, ...this.events].map(({ recording }) => recording));
    for (const line of lines) {
      const isMissing = !known.has(line.id) && !this.byId.has(line.id);
      if (isMissing && OPINION.some((name) => line[name]) && line.recording && recordings.has(line.recording)) {
        this.add({ ...line, rank: null, group: null, row: this.events.length, merit: 0 });
      }
    }
  }
}
