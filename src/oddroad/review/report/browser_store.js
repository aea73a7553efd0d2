// Keeps changes in the browser's storage, so that they outlast the tab. For report.html that is all there is.

const bytesOf = (base64) => Int8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
const pathOf = (name) => `./${name.split("/").map(encodeURIComponent).join("/")}`;

/** Release 0.2 did not store which fields were changed, so all that hold something count. */
function readLine(text) {
  const line = JSON.parse(text);
  const changed = Object.fromEntries(OPINION.filter((name) => line[name]).map((name) => [name, line.judged]));
  return { changed, was: {}, ...line };
}

class BrowserStore {
  /** Ids go by content, so all reports and their tabs can share one prefix. */
  constructor(data, prefix = "oddroad:event:") {
    Object.assign(this, { data, prefix, lines: new Map(), unkept: new Set() });
    try {
      for (const key of Object.keys(localStorage).filter((key) => key.startsWith(prefix))) {
        this.lines.set(key.slice(prefix.length), readLine(localStorage.getItem(key)));
      }
    } catch {
      // The storage is switched off, which `keep` will say.
    }
  }

  address(name) {
    return pathOf(name);
  }

  async vectors() {
    return bytesOf(this.data.vectors);
  }

  keep(line) {
    const isEmpty = !Object.keys(line.changed).length;
    if (isEmpty) this.lines.delete(line.id);
    else this.lines.set(line.id, line);
    try {
      if (isEmpty) localStorage.removeItem(this.prefix + line.id);
      else localStorage.setItem(this.prefix + line.id, JSON.stringify(line));
      this.unkept.delete(line.id);
    } catch {
      this.unkept.add(line.id);
    }
  }

  flush() {}

  /** Returns the ids of the lines that the export has taken over. */
  onExported() {
    return [];
  }

  /** By id, the changes that are not where they belong. */
  get unsaved() {
    return this.unkept;
  }

  get isFailing() {
    return this.unkept.size > 0;
  }

  get status() {
    return this.isFailing ? `${number(this.unkept.size)} not kept` : "Kept in this browser until you export";
  }

  get alert() {
    return this.isFailing ? "This browser's storage is off or full: export before you leave, or use oddroad review." : "";
  }

  /** Calls `onNews(filed, ids)` with what the folder holds anew, and with the ids whose lines have changed. */
  start(onNews) {
    const ids = [];
    addEventListener("storage", ({ key, newValue }) => {
      if (!key?.startsWith(this.prefix) || (this.isSent && !this.failure)) return; // a server that answers tells the tabs
      const id = key.slice(this.prefix.length);
      if (newValue) this.lines.set(id, readLine(newValue));
      else this.lines.delete(id);
      if (ids.push(id) === 1) setTimeout(() => onNews([], ids.splice(0))); // a group's verdicts come one by one
    });
  }
}
