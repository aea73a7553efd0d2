// Keys and clicks.

function typeIn(field) {
  field.focus();
  field.select();
}

function bindKeys(review) {
  const { stage, sheet, drawing } = review;
  const judging = (verdict) => (press) => review.judge(verdict, press.shiftKey ? [review.chosen] : undefined);
  const moves = {
    arrowright: () => review.stepCards(1),
    j: () => review.stepCards(1),
    arrowleft: () => review.stepCards(-1),
    k: () => review.stepCards(-1),
    arrowdown: () => review.stepCards(review.grid ? sheet.columns : 1),
    arrowup: () => review.stepCards(review.grid ? -sheet.columns : -1),
    ".": () => review.stepMembers(1),
    ",": () => review.stepMembers(-1),
    pagedown: () => review.turnSheet(1),
    pageup: () => review.turnSheet(-1),
  };
  // These do not repeat when held.
  const actions = {
    a: judging("accepted"),
    r: judging("rejected"),
    d: judging("dismissed"),
    u: judging(null),
    z: () => review.undo(),
    " ": () => review.pick(() => sheet.togglePick(review.chosen)),
    s: () => review.pick(() => sheet.toggleAll()),
    g: () => review.showGrid(!review.grid),
    enter: () => (drawing.mode ? drawing.finish() : review.grid && review.showGrid(false)),
    b: () => drawing.toggle("correct"),
    t: () => drawing.toggle("add"),
    x: () => review.chosen && review.kinds.toggleAside(kindOf(review.chosen)),
    0: () => review.kinds.showAll(),
    ...Object.fromEntries(review.scan.kinds.map((kind, at) => [at + 1, () => review.kinds.toggle(kind)])),
    "/": () => {
      review.enlarge(null); // it hides the field, and the words would be taken for keys
      byId("show-filters").setAttribute("aria-expanded", true);
      typeIn(review.filters.form.elements.words);
    },
    y: () => review.label.takeSuggestion(),
    m: () => review.search.toggle(),
    l: () => typeIn(byId("label")),
    n: () => typeIn(byId("note")),
    f: () => review.enlarge("frame"),
    c: () => review.enlarge("clip"),
    escape: () => {
      if (drawing.mode) return drawing.drag ? drawing.cancel() : drawing.finish();
      return stage.enlarged ? review.enlarge(null) : review.pick(() => sheet.picked.clear());
    },
    i: () => review.summary.open(),
    e: () => review.export(),
    "?": () => byId("keys").showModal(),
  };
  document.addEventListener("keydown", (press) => {
    const { target } = press;
    if (document.querySelector("dialog[open]") || press.isComposing) return;
    if (target.matches("select, input:not([type=checkbox])")) {
      if (press.key === "Escape" || (press.key === "Enter" && target.matches("input"))) target.blur();
      return;
    }
    if (target.matches("button, input, video") && [" ", "Enter"].includes(press.key)) {
      if (press.repeat) press.preventDefault(); // held on a verdict's button, it would judge card after card
      return;
    }
    const key = press.key.toLowerCase();
    const action = moves[key] ?? actions[key];
    if (!action || press.altKey || ((press.ctrlKey || press.metaKey) && key !== "z")) return;
    press.preventDefault();
    if (!press.repeat || key in moves) action(press);
  });
}

function bindClicks(review) {
  const { list, sheet, queue } = review;
  // A clicked button gives up the focus, or Space would press it again, on an event that nobody has looked at.
  addEventListener("click", ({ target, detail }) => detail && target.closest("button, [type=checkbox]")?.blur(), true);
  // The second click of a double click would judge the next card unseen.
  for (const button of VERDICT_BUTTONS)
    button.addEventListener("click", ({ detail }) => detail < 2 && review.judge(button.value));
  const selectCard = ({ target }) => {
    const at = queue.cards.indexOf(list.cardOf(target));
    if (at >= 0 && at !== review.current) review.select(at);
  };
  onClick("cards", selectCard);
  byId("cards").addEventListener("focusin", selectCard);
  onClick("tiles", ({ target, shiftKey }) => {
    const event = sheet.eventOf(target);
    if (!event) return;
    if (shiftKey) sheet.pickBetween(review.chosen, event);
    else if (review.grid || target.matches("input")) sheet.togglePick(event);
    review.reveal(event);
  });
  byId("tiles").addEventListener("dblclick", ({ target }) => review.grid && target.matches("img") && review.showGrid(false));
  onClick("show-grid", () => review.showGrid(!review.grid));
  onClick("pick-one", () => review.pick(() => sheet.pickOnly(review.chosen)));
  onClick("pick-all", () => review.pick(() => sheet.toggleAll()));
  onClick("sheet-previous", () => review.turnSheet(-1));
  onClick("sheet-next", () => review.turnSheet(1));
  onClick("clear", () => review.judge(null));
  onClick("frame", () => review.drawing.mode || review.enlarge("frame"));
  onClick("undo", () => review.undo());
  onClick("export", () => review.export());
  onClick("previous", () => review.select(list.start - CARDS_A_PAGE));
  onClick("next", () => review.select(list.start + CARDS_A_PAGE));
  onClick("clear-filters", () => review.filters.clear());
  onClick("show-new", () => review.filters.set({ new: review.filters.wanted.new ? "" : "on" }));
  onClick("show-keys", () => byId("keys").showModal());
  onClick("show-filters", ({ target }) => target.setAttribute("aria-expanded", target.getAttribute("aria-expanded") !== "true"));
}
