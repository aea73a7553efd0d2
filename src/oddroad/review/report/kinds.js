// The bar of kinds: each with its count, to show alone or to set aside. Setting aside only hides.

const UNNAMED = "unnamed";
const kindOf = (event) => event.kind ?? UNNAMED;
const listOf = (text) => text.split(",").filter(Boolean);
const without = (text, kind) => listOf(text).filter((other) => other !== kind).join();
const toggled = (text, kind) => (listOf(text).includes(kind) ? without(text, kind) : [...listOf(text), kind].join());

function countKinds(events) {
  const counts = new Map();
  for (const event of events) counts.set(kindOf(event), (counts.get(kindOf(event)) ?? 0) + 1);
  return counts;
}

class KindBar {
  constructor(review) {
    this.review = review;
    this.chips = new Map(review.scan.kinds.map((kind, at) => [kind, this.make(kind, at + 1)]));
    byId("kinds").append(...this.chips.values());
    byId("kinds").hidden = review.scan.kinds.every((kind) => kind === UNNAMED);
    onClick("all-kinds", () => this.showAll());
  }

  /** `counts` are of the events that pass the other filters. */
  show(counts, { kinds, aside }) {
    byId("all-kinds").setAttribute("aria-pressed", !kinds && !aside);
    byId("all-kinds").lastElementChild.textContent = number(sum([...counts.values()], Number));
    for (const [kind, chip] of this.chips) {
      const [filter, putAside] = chip.children;
      const isAside = listOf(aside).includes(kind);
      filter.setAttribute("aria-pressed", listOf(kinds).includes(kind));
      filter.lastElementChild.textContent = number(counts.get(kind) ?? 0);
      chip.classList.toggle("aside", isAside);
      putAside.textContent = isAside ? "↩" : "×";
      putAside.title = putAside.ariaLabel = isAside ? `Bring back ${kindsText(kind)}` : `Set ${kindsText(kind)} aside`;
    }
  }

  showAll() {
    this.review.filters.set({ kinds: "", aside: "" });
  }

  toggle(kind) {
    const { filters } = this.review;
    filters.set({ kinds: toggled(filters.wanted.kinds, kind), aside: without(filters.wanted.aside, kind) });
  }

  toggleAside(kind) {
    const { review } = this;
    const { kinds, aside } = review.filters.wanted;
    const count = counted(review.counts.get(kind) ?? 0, "event");
    const text = listOf(aside).includes(kind)
      ? `Brought back ${kindsText(kind)}`
      : `Set ${kindsText(kind)} aside: ${count}, with no verdict`;
    review.remember({ text, revert: () => review.filters.set({ kinds, aside }) });
    review.tell(text);
    review.filters.set({ aside: toggled(aside, kind), kinds: without(kinds, kind) });
  }

  make(kind, digit) {
    const chip = fromTemplate("kind");
    const [filter, putAside] = chip.children;
    chip.dataset.kind = kind;
    filter.firstElementChild.textContent = capitalised(kindsText(kind));
    filter.title = `Key: ${digit}`;
    filter.addEventListener("click", () => this.toggle(kind));
    putAside.addEventListener("click", () => this.toggleAside(kind));
    return chip;
  }
}
