// What was scanned and what could not be: in the header, in a dialog, and in place of the events when there are none.

const RECORDINGS_AT_ONCE = 100;
const isTroubled = ({ recording }) => Boolean(lossText([recording]));

class Summary {
  constructor(scan, onChoose) {
    Object.assign(this, { scan, onChoose });
    const { summary, cameras, events } = scan;
    this.remarks = [...summary.problems, ...(summary.notes ?? [])];
    const troubles = Math.max(summary.problems.length, [...cameras.values()].filter(isTroubled).length);
    byId("show-problems").textContent = counted(troubles, "problem");
    byId("show-problems").hidden = !troubles;
    byId("scanned").textContent = `${amountText(summary.recordings)} scanned`;
    byId("totals").textContent = summaryText(summary, sum(events, ({ rank }) => Number(Boolean(rank))));
    byId("problems").replaceChildren(...this.remarks.map((remark) => make("li", {}, remark)));
    for (const id of ["show-summary", "show-problems"]) onClick(id, () => this.open());
    onClick("more-recordings", () => this.showMoreRecordings());
  }

  open() {
    if (!byId("timelines").children.length) this.showMoreRecordings();
    byId("summary").showModal();
  }

  showMoreRecordings() {
    const [rows, all] = [byId("timelines"), [...this.scan.cameras.values()].sort((a, b) => isTroubled(b) - isTroubled(a))];
    for (const { recording, events } of all.slice(rows.children.length, rows.children.length + RECORDINGS_AT_ONCE)) {
      rows.append(new Timeline(recording, events, this.onChoose, () => byId("summary").close()).element);
    }
    byId("more-recordings").hidden = rows.children.length === all.length;
  }

  /** Says why no event is pictured. */
  explainNothing(hasCards, { words }) {
    const [heading, detail, remarks, button] = byId("nothing").children;
    const isEmpty = !this.scan.events.length;
    const texts = isEmpty ? emptyScanTexts(this.scan.summary) : hasCards ? ALL_DONE_TEXTS : noMatchTexts(words.trim());
    [heading.textContent, detail.textContent] = texts;
    remarks.replaceChildren(...(isEmpty ? this.remarks : []).map((remark) => make("li", {}, remark)));
    button.hidden = isEmpty || hasCards;
  }
}
