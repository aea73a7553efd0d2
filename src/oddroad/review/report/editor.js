// The fields for a label and a note. Each letter is kept as it is typed, and all the typing is one step to undo.

class Editor {
  constructor(name, review) {
    Object.assign(this, { name, review, input: byId(name), hint: byId(name).placeholder, step: null });
    this.input.addEventListener("input", () => this.onInput());
    this.input.addEventListener("blur", () => this.finish());
    this.input.addEventListener("keydown", (press) => press.key === "Escape" && !press.isComposing && this.cancel());
  }

  /** What is typed is said of `events`. */
  show(events) {
    this.events = events;
    if (this.step && events.every((event) => this.step.before.has(event))) return;
    this.step = null;
    const isMixed = new Set(events.map((event) => event[this.name])).size > 1;
    const text = (!isMixed && events[0]?.[this.name]) || "";
    if (this.input.value !== text) this.input.value = text;
    this.input.placeholder = isMixed ? labelsText(events) : this.hint;
  }

  onInput() {
    this.step ??= this.review.begin(this.events, this.name);
    this.review.say(this.step, this.parsed(this.input.value.trim()));
    this.review.draw();
  }

  parsed(text) {
    return text || null;
  }

  finish() {
    this.step = null;
    this.review.store.flush();
    this.show(this.events);
  }

  cancel() {
    if (!this.step) return;
    this.step = null;
    this.review.undo();
  }
}

/** "Cow" is "cow" once another event has that label, so that a hand-over has one category for both. */
class LabelEditor extends Editor {
  constructor(review) {
    super("label", review);
    this.input.addEventListener("focus", () => this.listLabels());
    onClick("suggestion", () => this.takeSuggestion());
  }

  /** An event that has a label is offered no other. */
  show(events) {
    super.show(events);
    const bare = (this.bare = events.filter(({ label }) => !label));
    const example = bare.includes(this.review.chosen) ? this.review.chosen : bare[0];
    const isOneKind = bare.every(({ kind }) => kind === example.kind);
    this.suggestion = example && isOneKind ? this.review.suggestions.for(example) : null;
    byId("suggestion").hidden = !this.suggestion;
    if (!this.suggestion) return;
    setText(byId("suggestion"), `${this.suggestion.label}?`);
    byId("suggestion").title = `Use this label. ${this.suggestion.why}. Key: Y`;
  }

  takeSuggestion() {
    if (!this.suggestion) return;
    const { review } = this;
    this.listLabels();
    review.say(review.begin(this.bare, "label"), this.parsed(this.suggestion.label.slice(0, this.input.maxLength)));
    review.store.flush();
    review.draw();
  }

  listLabels() {
    const others = this.review.scan.events.filter((event) => event.label && !this.events.includes(event));
    this.spellings = new Map(others.map(({ label }) => [label.toLowerCase(), label]));
    byId("labels").replaceChildren(...[...this.spellings.values()].map((label) => new Option(label)));
  }

  parsed(text) {
    return this.spellings?.get(text.toLowerCase()) ?? super.parsed(text);
  }
}
