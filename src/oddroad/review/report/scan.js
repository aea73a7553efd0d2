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
  constructor({ summary, kinds }, { columns, merits, beside }) {
    // An event reads its fields from the columns when asked, since copying them all would delay the page.
    class ScanEvent {
      constructor(row) {
        this.row = row;
        this.id = columns.id.values[row];
        this.merit = merits[row];
        this.verdict = this.label = this.note = this.drawn = null;
      }
    }
    for (const [name, { values, places }] of Object.entries(columns)) {
      const get = function () {
        return values[places ? (places[this.row] ?? 0) : this.row];
      };
      if (name !== "id") Object.defineProperty(ScanEvent.prototype, name, { get });
    }
    Object.assign(this, { summary, fields: Object.keys(columns), events: [], byId: new Map(), beside });
    Object.assign(this, { added: new Map(), keptFrames: new Map() });
    this.cameras = new Map(summary.recordings.map((recording) => [cameraKey(recording), { recording, events: [] }]));
    merits.forEach((_, row) => this.add(new ScanEvent(row)));
    this.kinds = kinds.filter((kind) => columns.kind.values.includes(kind)).map((kind) => kind ?? UNNAMED);
  }

  add(event) {
    this.byId.set(event.id, event);
    this.list(event);
  }

  /** `added` has, of each thing that a reviewer added, whether it is among the events. */
  list(event, isListed = true) {
    const key = cameraKey(event);
    if (!this.cameras.has(key)) this.cameras.set(key, { recording: event, events: [] });
    const camera = this.cameras.get(key);
    for (const events of [camera.events, this.events]) isListed ? events.push(event) : events.splice(events.indexOf(event), 1);
    camera.timeline = camera.frames = null;
    if (event.added) this.added.set(event, isListed);
  }

  /** Makes an event of a line about a thing that the page was not sent. An added one is listed by its verdict. */
  adopt(line) {
    const blank = Object.fromEntries([...this.fields, ...OPINION].map((name) => [name, null]));
    const event = { ...blank, ...line, rank: null, group: null, row: this.byId.size, merit: 0 };
    this.byId.set(event.id, event);
    if (event.added) this.added.set(event, false);
    else this.list(event);
    return event;
  }

  /** Whether a line in this browser is of this scan's footage, and its thing is neither on the page nor in the folder. */
  lacks(line, knownIds) {
    this.recordings ??= new Set([...this.summary.recordings, ...this.events].map(({ recording }) => recording));
    return !knownIds.has(line.id) && !this.byId.has(line.id) && Boolean(line.recording) && this.recordings.has(line.recording);
  }

  /** The events whose best frame is the one that shows this event. */
  inFrameOf(event) {
    const camera = this.cameras.get(cameraKey(event));
    camera.frames ??= Map.groupBy(camera.events, momentOf);
    return camera.frames.get(momentOf(placeOf(event))) ?? [];
  }

  /** The names of the pictures of the frame that shows an event: at its full size, and then small. */
  framesOf(event) {
    if (!event.drawn) return [event.image, event.overlay];
    const all = (role) => this.inFrameOf(event).map((other) => other[role]);
    return [...new Set([...all("image"), this.keptFrames.get(frameKey(event)), ...all("overlay")])];
  }

  /** The other boxes in that frame, without which a thing would seem to have been missed. */
  boxesBeside(event) {
    const pictured = this.inFrameOf(event);
    const boxes = new Map(pictured.flatMap(({ image }) => this.beside[image] ?? []));
    for (const other of pictured) if (frameKey(other) === frameKey(event)) boxes.set(other.id, placeOf(other).box);
    boxes.delete(event.id);
    return [...boxes.values()];
  }
}
