// A sheet of close-ups. It holds only as many as fit without scrolling, so that all of them are in view.

const LEAST_VISIBLE_SIDE = 40;
const VERDICT_SIGNS = { accepted: "✓", rejected: "✗", dismissed: "–" };

class Sheet {
  constructor(pictures) {
    Object.assign(this, { pictures, tiles: new Map(), picked: new Set(), events: [], start: 0, columns: 1, room: 1 });
  }

  /** Those on the sheet that the reviewer can see. */
  get pictured() {
    if (this.side < LEAST_VISIBLE_SIDE) return []; // squeezed by a very small window
    return [...this.tiles.keys()].filter((event) => this.pictures.hasCloseUp(event));
  }

  eventOf(target) {
    return [...this.tiles].find(([, tile]) => tile.contains(target))?.[0];
  }

  /** Shows the part of `events` that has `chosen`. A pick ends when its event leaves the sheet. */
  show(events, chosen, isCovered) {
    byId("sheet").hidden = !events.length || Boolean(isCovered);
    if (!byId("sheet").hidden) this.fit(events.length);
    const at = Math.max(0, events.indexOf(chosen));
    Object.assign(this, { events, start: at - (at % this.room) });
    const page = events.slice(this.start, this.start + this.room);
    this.tiles = new Map(page.map((event) => [event, this.tiles.get(event) ?? this.make(event)]));
    this.picked = new Set([...this.picked].filter((event) => this.tiles.has(event)));
    for (const [event, tile] of this.tiles) this.pictures.showCloseUp(tile, event);
    setChildren(byId("tiles"), [...this.tiles.values()]);
    byId("sheet-place").textContent = rangeText(this.start, page.length, events.length);
    byId("sheet-previous").disabled = this.start === 0;
    byId("sheet-next").disabled = this.start + page.length >= events.length;
    byId("pick-all").textContent = this.picked.size ? "Pick none" : "Pick all";
  }

  /** `scope` are those that a verdict would be of. */
  mark(chosen, scope, unsaved) {
    for (const [event, tile] of this.tiles) {
      const isSaved = !unsaved.has(event.id);
      tile.dataset.verdict = (isSaved && event.verdict) || "";
      tile.classList.toggle("in-scope", scope.includes(event));
      tile.setAttribute("aria-current", event === chosen);
      tile.querySelector("input").checked = this.picked.has(event);
      setText(tile.querySelector(".verdict"), isSaved ? (VERDICT_SIGNS[event.verdict] ?? "") : "…");
      tile.title = joined([factsOf(event), isSaved ? event.verdict : "not saved yet"]);
      setText(tile.querySelector("figcaption"), `${event.note ? "✎ " : ""}${event.label ?? ""}`);
    }
  }

  togglePick(event) {
    if (!this.picked.delete(event) && this.tiles.has(event)) this.picked.add(event);
  }

  pickOnly(event) {
    this.picked = new Set([event]);
  }

  pickBetween(one, other) {
    const events = [...this.tiles.keys()];
    const [from, to] = [events.indexOf(one), events.indexOf(other)].sort((a, b) => a - b);
    for (const event of events.slice(from, to + 1)) this.picked.add(event);
  }

  /** The next open event after `chosen`: on this sheet while it has any, then on the later and the earlier ones. */
  nextOpen(chosen) {
    const [{ events, start, room }, at] = [this, this.events.indexOf(chosen)];
    const parts = [[at, start + room], [start, at], [start + room], [0, start]];
    for (const part of parts) {
      const open = events.slice(...part).find(({ verdict }) => !verdict);
      if (open) return open;
    }
    return chosen;
  }

  /** Picks the open events, or all if none is open. If any is picked, it picks none instead. */
  toggleAll() {
    const open = this.pictured.filter((event) => !event.verdict);
    this.picked = new Set(this.picked.size ? [] : open.length ? open : this.pictured);
  }

  /** The largest tiles with which all fit, within the sides that the style sheet allows. */
  fit(count) {
    const area = byId("tiles");
    const { width, height } = area.getBoundingClientRect(); // not rounded up, or a column might not fit
    const [least, most] = ["--least", "--most"].map((name) => parseFloat(getComputedStyle(area).getPropertyValue(name)));
    const roomAt = (side) => Math.max(1, Math.floor(width / side)) * Math.max(1, Math.floor(height / side));
    let side = Math.max(1, Math.min(most, Math.floor(height)));
    while (side > least && roomAt(side) < count) side--;
    const room = roomAt(side);
    while (side + 1 <= Math.min(most, height) && roomAt(side + 1) === room) side++;
    Object.assign(this, { side, room, columns: Math.max(1, Math.floor(width / side)) });
    area.style.setProperty("--side", `${side}px`);
  }

  make(event) {
    const tile = fromTemplate("tile");
    tile.dataset.kind = kindOf(event);
    tile.querySelector("input").setAttribute("aria-label", `Pick ${rankName(event)}`);
    tile.querySelector(".new").textContent = event.new ? "new" : "";
    return tile;
  }
}
