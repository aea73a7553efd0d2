// What was scanned and found, by day and by recording; and why nothing is pictured, when that is so.

const RECORDINGS_AT_ONCE = 100;
const isTroubled = ({ recording }) => Boolean(lossText([recording]));

class Summary {
  constructor(review) {
    Object.assign(this, { review, scan: review.scan, listed: 0 });
    const { summary, cameras, events } = review.scan;
    this.remarks = [...summary.problems, ...(summary.notes ?? [])];
    const troubles = Math.max(summary.problems.length, [...cameras.values()].filter(isTroubled).length);
    byId("show-problems").textContent = counted(troubles, "problem");
    byId("show-problems").hidden = !troubles;
    byId("scanned").textContent = `${amountText(summary.recordings)} scanned`;
    byId("totals").textContent = summaryText(summary, countOf(events, "rank"));
    byId("problems").replaceChildren(...this.remarks.map((remark) => make("li", {}, remark)));
    for (const id of ["show-summary", "show-problems"]) onClick(id, () => this.open());
    onClick("more-recordings", () => this.showMoreRecordings());
  }

  open() {
    if (!byId("days").children.length) {
      this.showDays();
      byId("timelines").append(this.heading("Recording"));
      this.showMoreRecordings();
    }
    byId("summary").showModal();
  }

  showDays() {
    const { scan } = this;
    const [events, cameras] = [Map.groupBy(scan.events, dayOf), Map.groupBy(scan.cameras.values(), dayOfCamera)];
    const days = [...new Set([...events.keys(), ...cameras.keys()])].sort();
    const rowOf = (day) =>
      this.row(
        dayText(day),
        (cameras.get(day) ?? []).map(({ recording }) => recording),
        events.get(day) ?? [],
        { day },
      );
    const total = this.row("All", scan.summary.recordings, scan.events, {});
    total.className = "total";
    byId("days").append(this.heading("Day (UTC)"), ...(days.some((day) => day !== NO_DAY) ? days.map(rowOf) : []), total);
  }

  showMoreRecordings() {
    const all = [...this.scan.cameras].sort(([, a], [, b]) => isTroubled(b) - isTroubled(a));
    for (const [key, { recording, events }] of all.slice(this.listed, (this.listed += RECORDINGS_AT_ONCE))) {
      const row = this.row(cameraName(recording), [recording], events, { recording: key });
      const timeline = new Timeline(
        recording,
        events,
        (event) => this.review.reveal(event),
        () => byId("summary").close(),
      );
      row.firstElementChild.append(timeline.element);
      byId("timelines").append(row);
    }
    byId("more-recordings").hidden = this.listed >= all.length;
  }

  heading(name) {
    const kinds = this.scan.kinds.map((kind) => {
      const cell = make("th", { scope: "col" }, make("span", { className: "kind" }, capitalised(kindsText(kind))));
      cell.dataset.kind = kind;
      return cell;
    });
    const [first, ...rest] = [name, "Scanned", "Events"].map((text) => make("th", { scope: "col" }, text));
    return make("tr", { className: "heading" }, first, ...rest, ...kinds);
  }

  /** Each count is a button that shows its events. */
  row(name, recordings, events, filters) {
    const counts = countKinds(events);
    const cell = (count, kinds) => {
      const onclick = () => {
        byId("summary").close();
        this.review.filters.set({ ...filters, kinds }, { from: {} });
      };
      return make("td", {}, count ? make("button", { type: "button", onclick }, number(count)) : "–");
    };
    const scanned = make(
      "td",
      {},
      recordings.length ? amountText(recordings) : "–",
      make("p", { className: "failing" }, lossText(recordings)),
    );
    const kinds = this.scan.kinds.map((kind) => cell(counts.get(kind), kind));
    return make("tr", {}, make("th", { scope: "row" }, name), scanned, cell(events.length, ""), ...kinds);
  }

  explainNothing() {
    const { scan, queue, filters, store } = this.review;
    const [heading, detail, remarks] = byId("nothing").children;
    const [isEmpty, words] = [!scan.events.length, filters.wanted.words.trim()];
    const aside = sum(listOf(filters.wanted.aside), (kind) => this.review.counts.get(kind) ?? 0);
    const texts = isEmpty
      ? emptyScanTexts(scan.summary)
      : queue.cards.length
        ? ALL_DONE_TEXTS
        : noMatchTexts(words, store.isSent);
    heading.textContent = texts[0];
    detail.textContent = `${texts[1]} ${aside ? `Set aside: ${counted(aside, "event")}.` : ""}`.trim();
    remarks.replaceChildren(...(isEmpty ? this.remarks : []).map((remark) => make("li", {}, remark)));
    byId("clear-filters").hidden = queue.shown.length === scan.events.length;
    byId("search-instead").hidden = isEmpty || !words || !store.isSent;
  }
}
