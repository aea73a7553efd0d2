// Sends changes to `oddroad review`. Each waits in the browser's storage until the folder has it.

const POLL_MILLISECONDS = 1000;
const LINES_A_REQUEST = 500;
const LINES_ON_LEAVING = 50; // a closing tab may send 64 KB

class ServerStore extends BrowserStore {
  isSent = true;

  constructor(data) {
    super(data, `oddroad:unsent:${data.server.folder}:`);
    Object.assign(this, { revision: data.server.revision, refused: new Map(), failure: "", problems: [] });
    this.token = new URLSearchParams(location.search).get("token");
    // Each run of the server has its own token. A tab that is opened at the new address passes it to the old ones.
    this.tabs = new BroadcastChannel(this.prefix);
    this.tabs.postMessage(this.token);
    this.tabs.onmessage = ({ data: token }) => {
      this.token = token;
      history.replaceState(null, "", `?${new URLSearchParams({ token })}${location.hash}`);
      this.flush();
    };
  }

  address(name, query = {}) {
    return `${pathOf(name)}?${new URLSearchParams({ ...query, token: this.token })}`;
  }

  async ask(name, query, options) {
    const answer = await fetch(this.address(name, query), options).catch(() => null);
    if (answer?.ok) return answer;
    if (!answer)
      throw new Error(
        `oddroad review has stopped. Start it again, on port ${location.port}, and open the address that it prints.`,
      );
    if (answer.status === 403)
      throw new Error("oddroad review was started again. Open the address that it printed, and this tab will reconnect.");
    const { error = `oddroad review failed (${answer.status})` } = await answer.json().catch(() => ({}));
    throw new Error(`${capitalised(error)}.`);
  }

  async vectors() {
    return new Int8Array(await (await this.ask("api/vectors")).arrayBuffer());
  }

  async embed(file) {
    const answer = await this.ask("api/embedding", {}, { method: "POST", body: file });
    return bytesOf((await answer.json()).vector);
  }

  async startIndexing(download) {
    return (await this.ask("api/index", { download }, { method: "POST" })).json();
  }

  async indexing() {
    return (await this.ask("api/index")).json();
  }

  async matches(words) {
    return (await this.ask("api/matches", { words, scan: this.data.server.scan })).json();
  }

  keep(line) {
    super.keep(line);
    this.refused.delete(line.id);
  }

  /** Another tab may have stored a later line under the same key, which stays. */
  forget(line) {
    if (this.lines.get(line.id) !== line) return;
    for (const kept of [this.lines, this.refused, this.unkept]) kept.delete(line.id);
    try {
      if (localStorage.getItem(this.prefix + line.id) === JSON.stringify(line)) localStorage.removeItem(this.prefix + line.id);
    } catch {
      // The storage is switched off, so it holds nothing.
    }
  }

  /** Without this, changes go with the next poll: so a note is not logged letter by letter. */
  flush() {
    this.isUrgent = true;
    this.wake?.();
  }

  onExported() {
    const ids = [...this.refused.keys()];
    for (const id of ids) this.forget(this.lines.get(id));
    return ids;
  }

  get unsaved() {
    return this.lines;
  }

  get waiting() {
    return [...this.lines.values()].filter(({ id }) => !this.refused.has(id));
  }

  get isFailing() {
    return Boolean(this.failure) || this.refused.size > 0;
  }

  get status() {
    if (this.isFailing) return this.lines.size ? `${number(this.lines.size)} not saved` : "Not connected";
    return this.lines.size ? "Saving…" : "Saved";
  }

  get alert() {
    const [reason] = this.refused.values();
    const kept = this.unkept.size
      ? "Export now: this browser cannot keep your changes."
      : "Your changes wait in this browser, and Export has them too.";
    return [
      this.failure,
      this.failure && this.lines.size && !this.problems.length && kept,
      reason && `${counted(this.refused.size, "change")} could not be saved: ${reason}. Export has them.`,
      this.isStale && "The folder has been scanned again: reload to see its events.",
      ...this.problems,
    ]
      .filter(Boolean)
      .join(" ");
  }

  async start(onNews) {
    super.start(onNews);
    addEventListener("pagehide", () => {
      const lines = this.waiting.slice(-LINES_ON_LEAVING);
      if (lines.length) fetch(this.address("api/verdicts", { since: this.revision }), { ...posting(lines), keepalive: true });
    });
    for (;;) {
      this.isUrgent = false;
      onNews(...(await this.exchange()));
      if (!this.isUrgent) await new Promise((wake) => setTimeout((this.wake = wake), POLL_MILLISECONDS));
    }
  }

  /** One request is under way at a time. */
  async exchange() {
    const sent = this.waiting.slice(0, LINES_A_REQUEST);
    try {
      const news = await (await this.ask("api/verdicts", { since: this.revision }, sent.length ? posting(sent) : {})).json();
      sent.forEach((line, at) => (news.refused?.[at] ? this.refused.set(line.id, news.refused[at]) : this.forget(line)));
      Object.assign(this, { revision: news.revision, failure: "", problems: news.problems });
      this.isStale = news.scan !== this.data.server.scan;
      this.isUrgent ||= sent.length === LINES_A_REQUEST;
      return [news.opinions, sent.map(({ id }) => id)];
    } catch (error) {
      this.failure = error.message;
      return [[], []];
    }
  }
}

function posting(lines) {
  return { method: "POST", headers: { "Content-Type": "application/json" }, body: `{"opinions": [${lines.map(lineText)}]}` };
}
