// Loads pictures, from within the page or from beside it, and knows which are not there.

class Pictures {
  constructor(store, scan, { embedded = {}, close_up: closeUp }) {
    Object.assign(this, { store, scan, embedded, closeUp, missing: new Set(), boxesShown: new WeakMap(), onMissing: () => {} });
  }

  /** The close-up of a drawn box is cut from its frame. */
  closeUpsOf(event) {
    return [...(event.drawn ? this.scan.framesOf(event) : []), event.crop];
  }

  hasCloseUp(event) {
    return this.closeUpsOf(event).some((name) => name && !this.missing.has(name));
  }

  /** Does nothing if the figure has it already. */
  showCloseUp(figure, event) {
    const [image, { drawn }, key] = [figure.querySelector("img"), event, `${event.id} ${asText(event.drawn)}`];
    if (this.boxesShown.get(figure) === key) return;
    this.boxesShown.set(figure, key);
    figure.querySelector("canvas")?.remove();
    let canvas = null;
    const onTry = (name) => {
      canvas?.remove();
      canvas = name && name !== event.crop ? make("canvas") : null;
      if (canvas) image.after(canvas);
    };
    this.show(image, this.closeUpsOf(event), onTry, () => canvas && this.cutOut(image, drawn, canvas));
  }

  cutOut(image, drawn, canvas) {
    const square = squareAround(drawn, this.closeUp);
    [canvas.width, canvas.height] = square.slice(2).map((side) => (side * this.closeUp.side) / Math.max(...square.slice(2)));
    const source = square.map((value) => (value * image.naturalWidth) / drawn.width); // the picture may be a small one
    canvas.getContext("2d").drawImage(image, ...source, 0, 0, canvas.width, canvas.height);
  }

  /** Shows the first of `names` that loads, in a figure. `onTry` is given its name, or nothing if none is left. */
  show(element, names, onTry = () => {}, onLoad = () => {}) {
    const attempt = ([name, ...rest]) => {
      element.removeAttribute("src"); // else the last event's picture stays until this one has loaded
      element.parentElement.classList.toggle("missing", !name);
      element.onload = () => {
        this.missing.delete(name);
        onLoad();
      };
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
