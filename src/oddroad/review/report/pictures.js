// Loads pictures, from within the page or from beside it, and knows which are not there.

class Pictures {
  constructor(store, embedded = {}) {
    Object.assign(this, { store, embedded, missing: new Set(), onMissing: () => {} });
  }

  hasCloseUp(event) {
    return Boolean(event.crop) && !this.missing.has(event.crop);
  }

  /** Shows the first of `names` that loads, in a figure. `onTry` is given its name, or nothing if none is left. */
  show(element, names, onTry = () => {}) {
    const attempt = ([name, ...rest]) => {
      element.removeAttribute("src"); // else the last event's picture stays until this one has loaded
      element.parentElement.classList.toggle("missing", !name);
      element.onload = () => this.missing.delete(name);
      element.onerror = () => {
        this.missing.add(name);
        attempt(rest);
        this.onMissing();
      };
      if (name) element.src = this.embedded[name] ?? this.store.address(name);
      onTry(name);
    };
    attempt(names.filter(Boolean));
  }
}
