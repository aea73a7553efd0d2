// Where verdicts go. A store calls `onNews(opinions)` with what was said elsewhere, and when its state changes.

const POLL_MILLISECONDS = 1000;
const SAID = ["verdict", "label", "note", "judged"];
const bytesOf = (base64) => Int8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

/** An event as a line of reviewed.jsonl. Nanoseconds are too long for JavaScript's numbers, and came as text. */
function lineOf(event, fields) {
  const pairs = [...fields, ...SAID].map((name) => {
    const value = event[name] ?? null;
    return `"${name}": ${name.endsWith("_ns") ? value : JSON.stringify(value)}`;
  });
  return `{${pairs.join(", ")}}\n`;
}

/** The scan's folder, through `oddroad review`. One request is under way at a time, so they stay in order. */
class ServerStore {
  constructor({ scan, revision }) {
    Object.assign(this, { scan, revision, waiting: [], unsaved: new Set(), failure: "", notice: "" });
    this.token = new URLSearchParams(location.search).get("token");
  }

  address(name, query = {}) {
    const path = name.split("/").map(encodeURIComponent).join("/");
    return `./${path}?${new URLSearchParams({ ...query, token: this.token })}`;
  }

  async ask(name, query, options) {
    const answer = await fetch(this.address(name, query), options).catch(() => null);
    if (answer?.ok) return answer;
    const error = await answer?.json().catch(() => null);
    throw new Error(error?.error ?? "oddroad review has stopped");
  }

  async vectors() {
    return new Int8Array(await (await this.ask("api/vectors")).arrayBuffer());
  }

  async embed(file) {
    const answer = await this.ask("api/embedding", {}, { method: "POST", body: file });
    return bytesOf((await answer.json()).vector);
  }

  earlierEvents() {
    return [];
  }

  get status() {
    if (this.failure) return this.unsaved.size ? `${number(this.unsaved.size)} not saved` : "Not connected";
    return this.unsaved.size ? "Saving…" : "Saved";
  }

  get alert() {
    const advice = this.unsaved.size ? "Export keeps what is not saved, for scan --reviewed." : "";
    return this.failure ? `${this.failure}. ${advice}` : this.notice;
  }

  save(opinions) {
    for (const opinion of opinions) {
      this.waiting.push(opinion);
      this.unsaved.add(opinion.id);
    }
    this.wake?.();
  }

  async start(onNews) {
    for (;;) {
      onNews(await this.exchange());
      if (this.waiting.length && !this.failure) continue;
      await new Promise((wake) => setTimeout((this.wake = wake), POLL_MILLISECONDS));
    }
  }

  async exchange() {
    const sent = this.waiting.length;
    const merged = new Map();
    for (const opinion of this.waiting) merged.set(opinion.id, { ...merged.get(opinion.id), ...opinion });
    const body = JSON.stringify({ opinions: [...merged.values()] });
    const options = sent ? { method: "POST", headers: { "Content-Type": "application/json" }, body } : {};
    try {
      const news = await (await this.ask("api/verdicts", { since: this.revision }, options)).json();
      const waiting = this.waiting.slice(sent);
      const stale = news.scan === this.scan ? [] : ["The folder has been scanned again: reload to see its events."];
      Object.assign(this, { waiting, revision: news.revision, failure: "", notice: joined([...stale, ...news.problems]) });
      this.unsaved = new Set(waiting.map(({ id }) => id));
      return news.opinions.filter(({ id }) => !this.unsaved.has(id));
    } catch (error) {
      this.failure = error.message;
      return [];
    }
  }
}

/** The browser's storage, for report.html. Ids go by content, so all reports and tabs can share it. */
class BrowserStore {
  static PREFIX = "oddroad:event:";

  constructor(data) {
    Object.assign(this, { data, unsaved: new Set(), failure: "" });
  }

  address(name) {
    return `./${name.split("/").map(encodeURIComponent).join("/")}`;
  }

  async vectors() {
    return bytesOf(this.data.vectors);
  }

  async embed() {
    throw new Error("A search by picture needs the model: open this folder with oddroad review");
  }

  stored() {
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(BrowserStore.PREFIX));
      return keys.map((key) => JSON.parse(localStorage.getItem(key)));
    } catch {
      return [];
    }
  }

  /** Judged here and not yet handed to a scan, and no longer listed: after a lower --top, or another --rate. */
  earlierEvents(events) {
    const known = new Set([...this.data.known, ...events.map(({ id }) => id)]);
    const recordings = new Set([...this.data.summary.recordings, ...events].map(({ recording }) => recording));
    return this.stored()
      .filter(({ id, verdict, recording }) => verdict && recording && recordings.has(recording) && !known.has(id))
      .map((event) => ({ ...event, rank: null, group: null }));
  }

  get status() {
    return this.unsaved.size ? `${number(this.unsaved.size)} not kept` : "Kept in this browser until you export";
  }

  get alert() {
    return this.failure;
  }

  save(_, events, fields) {
    for (const event of events) {
      try {
        localStorage.setItem(BrowserStore.PREFIX + event.id, JSON.stringify(event, [...fields, ...SAID]));
      } catch {
        this.unsaved.add(event.id);
        this.failure = "This browser's storage is off or full: export before you leave, or use oddroad review.";
      }
    }
  }

  start(onNews, byId) {
    const isLater = ({ id, judged }) => Date.parse(judged) > (Date.parse(byId.get(id)?.judged) || 0);
    onNews(this.stored().filter(isLater));
    const news = [];
    addEventListener("storage", ({ key, newValue }) => {
      if (!key?.startsWith(BrowserStore.PREFIX) || !newValue) return;
      // A group's verdicts come one by one.
      if (news.push(JSON.parse(newValue)) === 1) setTimeout(() => onNews(news.splice(0)));
    });
  }
}
