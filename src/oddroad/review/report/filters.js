// Which events are shown. The address holds the filters and is all that they are read from, so Back and reloading agree.

class Filters {
  constructor(scan, onChange) {
    Object.assign(this, { form: byId("filters"), onChange });
    for (const [key, { recording, events }] of scan.cameras) {
      const name = cameraName(recording);
      if (events.length) this.form.elements.recording.append(make("option", { value: key, title: name }, ending(name, 28)));
    }
    const days = [...new Set(scan.events.map(dayOf))].sort();
    this.form.elements.day.append(...days.map((day) => new Option(dayText(day), day)));
    this.form.elements.day.hidden = days.length < 2;
    let [typingIn, isPointing] = [null, false];
    addEventListener("pointerdown", () => (isPointing = true));
    addEventListener("keydown", () => (isPointing = false), true);
    this.form.addEventListener("input", ({ target }) => {
      this.set(Object.fromEntries(new FormData(this.form)), { from: {}, replace: target === typingIn });
      typingIn = target.matches("[name=words], [name=score]") ? target : null; // a word is one step of the history
      if (isPointing && !typingIn) target.blur(); // gives the keys back
    });
    this.form.addEventListener("focusout", () => (typingIn = null));
    this.form.addEventListener("submit", (submit) => submit.preventDefault());
    addEventListener("popstate", () => this.read());
  }

  set(changes, { from = this.wanted, replace = false } = {}) {
    const wanted = new URLSearchParams(Object.entries({ ...from, ...changes }).filter(([, value]) => value));
    history[replace ? "replaceState" : "pushState"](null, "", `#${wanted}`);
    this.read();
  }

  clear() {
    this.set({ singly: this.wanted.singly }, { from: {} });
  }

  read() {
    const address = new URLSearchParams(location.hash.slice(1));
    for (const field of this.form.querySelectorAll("[name]")) {
      const value = address.get(field.name) ?? "";
      if (field.type === "checkbox") field.checked = Boolean(value);
      else if (field.value !== value) field.value = value;
      if (field.selectedIndex < 0) field.selectedIndex = 0;
    }
    this.wanted = Object.fromEntries(new FormData(this.form));
    this.onChange();
  }

  /** Whether an event passes, whatever its kind. */
  get test() {
    const { review, place, recording, day, words, score, new: onlyNew } = this.wanted;
    const sought = words.toLowerCase().split(/\s+/).filter(Boolean);
    const hasWords = (event) => {
      const text =
        `${kindsText(kindOf(event))} ${event.kind ?? ""} ${event.label ?? ""} ${event.note ?? ""} ${fullName(event)}`.toLowerCase();
      return sought.every((word) => text.includes(word));
    };
    return (event) =>
      (!review || (event.verdict ?? "open") === review) &&
      (!place || event.on_path === (place === "on")) &&
      (!recording || cameraKey(event) === recording) &&
      (!score || Math.max(event.score, Number(shownScore(event))) >= Number(score)) &&
      (!onlyNew || event.new) &&
      (!day || dayOf(event) === day) &&
      (!sought.length || hasWords(event));
  }

  get kindTest() {
    const [kinds, aside] = [listOf(this.wanted.kinds), listOf(this.wanted.aside)];
    return (event) => (!kinds.length || kinds.includes(kindOf(event))) && !aside.includes(kindOf(event));
  }
}
