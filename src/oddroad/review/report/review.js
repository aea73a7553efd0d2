// The reviewer's place, and what can be done from it: move, judge and undo.

const RANKINGS_KEPT = 20;

class Review {
  constructor(scan, store, opinions, teaching, suggestions, pictures) {
    Object.assign(this, { scan, store, opinions, teaching, suggestions, steps: [], current: -1, chosen: null, warning: "" });
    this.grid = null; // its events, while it is shown
    const explain = (event) => this.explain(event);
    const reveal = (event) => this.reveal(event);
    this.queue = new Queue(scan, teaching);
    this.list = new CardList(pictures, explain);
    this.sheet = new Sheet(pictures);
    this.stage = new Stage(pictures, explain, (event) => {
      const camera = scan.cameras.get(cameraKey(event));
      return (camera.timeline ??= new Timeline(camera.recording, camera.events, reveal));
    });
    this.drawing = new Drawing(this);
    this.filters = new Filters(scan, () => this.deal());
    this.kinds = new KindBar(this);
    this.search = new Search(this);
    this.summary = new Summary(this);
    this.label = new LabelEditor(this);
    this.note = new Editor("note", this);
  }

  get card() {
    return this.queue.cards[this.current];
  }

  /** The events that a verdict or a label would be of. Each is in view. */
  get scope() {
    const { chosen, sheet } = this;
    if (!chosen || this.stage.enlarged || !sheet.tiles.size) return chosen ? [chosen] : [];
    if (sheet.picked.size) return [...sheet.picked];
    const alike = this.grid ? [] : sheet.pictured.filter((event) => event.verdict === chosen.verdict);
    return alike.includes(chosen) ? alike : [chosen];
  }

  explain(event) {
    if (this.queue.likenesses) return this.suggestions.words ? "" : `${percent(this.queue.likenesses[event.row] ?? 0)} like the query`;
    const reason = this.teaching.reason(event);
    return reason ? reasonText(reason) : "";
  }

  deal() {
    const { queue, filters } = this;
    this.listAdded();
    const [passing, query] = [queue.byMerit.filter(filters.test), this.search.query(filters.wanted)];
    this.counts = countKinds(passing);
    this.kinds.show(this.counts, filters.wanted);
    this.suggestions.words = query?.words;
    queue.deal(passing.filter(filters.kindTest), !filters.wanted.singly, query?.likenesses);
    this.grid &&= queue.inOrder();
    this.list.start = 0;
    const open = queue.nextOpen(0);
    this.select(open < 0 && queue.cards.length ? 0 : open);
  }

  /** -1 selects nothing, so that a key has nothing to judge. */
  select(at, event) {
    const members = this.queue.cards[at]?.events;
    this.current = at;
    this.chosen = event ?? members?.find(({ verdict }) => !verdict) ?? members?.[0];
    const hadFocus = byId("cards").contains(document.activeElement);
    this.draw();
    this.list.scrollTo(this.card, hadFocus);
  }

  reveal(event) {
    if (this.queue.placeOf(event) < 0) this.filters.clear();
    this.select(this.queue.placeOf(event), event);
  }

  /** The grid keeps its order while it is shown, so that close-ups stay where they are. */
  showGrid(isShown) {
    this.grid = isShown ? this.queue.inOrder() : null;
    this.stage.enlarge(null);
    this.sheet.picked.clear();
    document.body.classList.toggle("grid", isShown);
    byId("show-grid").setAttribute("aria-pressed", isShown);
    this.select(Math.max(this.current, this.queue.cards.length ? 0 : -1), this.chosen);
  }

  stepCards(by) {
    if (this.grid) return this.stepMembers(by);
    const { length } = this.queue.cards;
    if (length) this.select(Math.max(0, Math.min(this.current < 0 ? this.list.start : this.current + by, length - 1)));
  }

  stepMembers(by) {
    const members = this.grid ?? this.card?.events ?? [];
    const at = members.indexOf(this.chosen) + by;
    const event = this.grid ? members[at] : members.at(at % members.length);
    if (event) this.reveal(event);
  }

  turnSheet(by) {
    const event = this.sheet.events[this.sheet.start + by * this.sheet.room];
    if (event) this.reveal(event);
  }

  enlarge(name) {
    this.stage.enlarge(name);
    this.draw();
  }

  pick(changePicks) {
    if (!this.stage.enlarged) changePicks();
    this.draw();
  }

  /** A step to undo. `say` gives it its value, perhaps several times. */
  begin(events, name) {
    return this.remember({ name, before: new Map(events.map((event) => [event, event[name]])) });
  }

  /** A step that says nothing of any event has its own `text` and `revert`. */
  remember(step) {
    this.steps.push(Object.assign(step, { chosen: this.chosen, shown: this.queue.shown, cards: this.queue.cards }));
    delete this.steps.at(-RANKINGS_KEPT)?.cards; // each is a whole ranking
    return step;
  }

  say(step, value) {
    this.opinions.say(Object.assign(step, { value, time: Date.now() }));
    this.suggestions.forget();
    this.warning = "";
    this.tell(stepText(step));
  }

  judge(verdict, events = this.scope) {
    if (!this.card) return;
    const { queue, current } = this;
    const leavesSome = this.sheet.pictured.some((event) => !event.verdict && !events.includes(event));
    const changing = events.filter((event) => event.verdict !== verdict);
    if (changing.length) this.say(this.begin(changing, "verdict"), verdict);
    this.store.flush();
    this.teaching.learn();
    for (const event of events) this.sheet.picked.delete(event);
    if (this.listAdded()) return this.select(this.current, this.chosen); // an added thing was taken back
    if (!verdict) return this.draw();
    if (this.grid) return this.reveal(this.sheet.nextOpen(this.chosen));
    queue.split(current, events);
    queue.rankFrom(current + (leavesSome ? 2 : 1)); // what is left of the sheet comes next
    this.select(queue.nextOpen(current + 1));
  }

  /** Null gives the event the model's box again. */
  correct(box) {
    this.say(this.begin([this.chosen], "drawn"), box && drawnIn(placeOf(this.chosen), box));
    this.store.flush();
    this.draw();
  }

  /** A thing that was missed in the frame in view. It is accepted, and comes into view itself, to be labelled. */
  add(box) {
    const event = this.scan.adopt(addedBeside(this.chosen, box));
    const step = Object.assign(this.begin([event], "verdict"), { text: "Added and accepted a thing that was missed" });
    this.opinions.change(event, "drawn", drawnIn(event, box), Date.now());
    this.say(step, "accepted");
    this.store.flush();
    this.listAdded(event);
    this.reveal(event);
  }

  /** Lists the things that were added, here or elsewhere, and drops those taken back. Returns whether any was either. */
  listAdded(own) {
    const { scan, queue, filters, chosen } = this;
    const changed = [...scan.added].filter(([event, isListed]) => isListed === isTakenBack(event));
    for (const [event, wasListed] of changed) {
      scan.list(event, !wasListed);
      const isShown = event === own || (filters.test(event) && filters.kindTest(event));
      if (wasListed) queue.remove(event);
      else queue.insert(event, isShown ? (event === own ? Math.max(this.current, 0) : queue.cards.length) : undefined);
      if (wasListed) this.grid &&= this.grid.filter((other) => other !== event);
      else if (isShown) this.grid &&= this.grid.toSpliced(event === own ? this.grid.indexOf(chosen) + 1 : Infinity, 0, event);
    }
    if (!changed.length) return false;
    this.counts = countKinds(queue.byMerit.filter(filters.test));
    this.kinds.show(this.counts, filters.wanted);
    if (!chosen) return true;
    // Where the one in view has gone, the event beside which it was drawn takes its place, or else the next card.
    const stays = [chosen, this.drawing.mode && this.drawing.host].find((event) => queue.placeOf(event) >= 0);
    this.current = stays ? queue.placeOf(stays) : Math.min(this.current, queue.cards.length - 1);
    this.chosen = stays ?? this.card?.events[0];
    return true;
  }

  undo() {
    const step = this.steps.pop();
    if (!step) return;
    step.revert?.();
    const left = step.revert ? 0 : this.opinions.undo(step);
    this.suggestions.forget();
    this.store.flush();
    this.teaching.learn();
    this.listAdded(step.chosen);
    if (step.shown === this.queue.shown && step.cards) this.queue.cards = step.cards;
    this.tell(undoText(step, left));
    if (step.chosen && !isTakenBack(step.chosen)) this.reveal(step.chosen);
    else this.draw();
  }

  onNews(filed, ids) {
    if (filed.length || ids.length) this.suggestions.forget();
    if (this.opinions.take(filed, ids)) {
      this.teaching.learn();
      this.queue.rankFrom(this.current + 1);
    }
    this.listAdded();
    if (this.wasFailing && !this.store.isFailing) this.forgetPictures();
    if (filed.length || ids.length || this.store.isFailing !== this.wasFailing) this.draw();
    else this.drawStatus();
  }

  /** They could not be loaded while the server was away. */
  forgetPictures() {
    this.list.elements.clear();
    this.sheet.tiles.clear();
    this.stage.forget();
  }

  export() {
    const lines = this.opinions.exported();
    if (!lines.length) return this.tell("Nothing has been judged yet.");
    download("reviewed.jsonl", lines);
    this.onNews([], this.store.onExported());
    this.tell(`Exported ${counted(lines.length, "event")}.`);
  }

  tell(text) {
    byId("done").textContent = byId("done").title = text;
  }

  warn(text) {
    this.warning = text;
    this.drawStatus();
  }

  draw() {
    const { queue, chosen, card, store } = this;
    this.drawStatus(); // first, since a notice takes room from the sheet
    this.drawing.check(chosen);
    if (!this.grid) this.list.show(queue.cards, this.current, store.unsaved);
    this.stage.show(chosen);
    this.drawing.show(chosen);
    const members = this.grid ?? (card?.events.length > 1 ? card.events : []);
    this.sheet.show(members, chosen, this.stage.enlarged);
    const { scope } = this;
    this.sheet.mark(chosen, scope, store.unsaved);
    this.stage.showScope(scope, scope.length === members.length);
    this.label.show(scope);
    this.note.show(chosen ? [chosen] : []);
    byId("nothing").hidden = Boolean(card);
    if (!card) this.summary.explainNothing();
    byId("undo").disabled = !this.steps.length;
    this.wasFailing = store.isFailing;
    setText(byId("tally"), tallyText(queue.shown, this.scan.events.length, store.isFailing ? store.unsaved : new Set()));
  }

  drawStatus() {
    const alert = [this.store.alert, this.warning].filter(Boolean).join(" ");
    setText(byId("saved"), this.store.status);
    byId("saved").classList.toggle("failing", this.store.isFailing);
    setText(byId("alert"), alert);
    byId("alert").hidden = !alert;
  }
}
