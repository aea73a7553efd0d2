// Drawing on the large view, with a mouse, a pen or a finger: to correct the event's box, or to add a thing that was missed.

const LEAST_DRAG = 4; // in the window's pixels, as are these
const REACH = { mouse: 8, pen: 12, touch: 22 };
const BOXES_ACROSS = 4; // of the view, when a correction begins
const CURSORS = { "0,": "ew", "2,": "ew", ",1": "ns", ",3": "ns", "0,1": "nwse", "2,3": "nwse", "2,1": "nesw", "0,3": "nesw" };
const pointOf = ({ clientX, clientY }) => new DOMPoint(clientX, clientY);
const middleOf = (one, other) => ({ x: (one.x + other.x) / 2, y: (one.y + other.y) / 2 });
const distanceOf = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

class Drawing {
  constructor(review) {
    const figure = byId("frame");
    Object.assign(this, { review, figure, zoom: new Zoom(figure), mode: null, drag: null, pointers: new Map() });
    const listen = (name, action) => figure.addEventListener(name, (input) => this.mode && action(input), { passive: false });
    listen("pointerdown", (pointer) => this.onDown(pointer));
    listen("pointermove", (pointer) => this.onMove(pointer));
    listen("pointerup", (pointer) => this.onUp(pointer));
    listen("pointercancel", ({ pointerId }) => this.pointers.delete(pointerId) && this.cancel());
    listen("touchmove", (touch) => touch.preventDefault()); // else Chromium takes the next tap for the end of a fling
    listen("contextmenu", (menu) => menu.preventDefault());
    listen("wheel", (wheel) => {
      wheel.preventDefault();
      this.zoom.by(Math.exp(-clamped(wheel.deltaY * (wheel.deltaMode ? 40 : 1), -200, 200) / 400), pointOf(wheel));
    });
    onClick("correct", () => this.toggle("correct"));
    onClick("add", () => this.toggle("add"));
    onClick("zoom-in", () => this.zoom.by(1.5));
    onClick("zoom-out", () => this.zoom.by(1 / 1.5));
    onClick("model-box", () => review.correct(null));
    onClick("undo-box", () => review.undo());
    onClick("drawing-done", () => this.finish());
  }

  /** `mode` is "correct" or "add". The frame fills the window meanwhile. */
  toggle(mode) {
    const { review } = this;
    if (mode === this.mode) return this.finish();
    if (!review.chosen) return;
    if (!review.stage.showsFrame) return review.tell("A box is drawn on the whole frame, which is not here.");
    if (!this.mode) this.wasEnlarged = review.stage.enlarged;
    Object.assign(this, { mode, drag: null, host: review.chosen, frame: frameKey(review.chosen) });
    if (review.stage.enlarged !== "frame") review.stage.enlarge("frame");
    this.zoom.set();
    review.draw();
    if (mode === "correct") this.closeIn(placeOf(review.chosen).box);
  }

  /** Goes back to the event in whose frame things were added. */
  finish() {
    const { review, host } = this;
    this.leave();
    if (review.queue.placeOf(host) < 0) review.draw();
    else review.reveal(host);
  }

  leave() {
    const { stage } = this.review;
    if (stage.enlarged === "frame" && this.wasEnlarged !== "frame") stage.enlarge(this.wasEnlarged);
    this.mode = this.drag = null;
    this.pointers.clear();
    this.zoom.set();
  }

  /** Drawing ends when anything else comes into view. */
  check(event) {
    const isOwn = event === this.host || (this.mode === "add" && event?.added);
    if (this.mode && !(isOwn && frameKey(event) === this.frame && this.review.stage.enlarged === "frame")) this.leave();
  }

  /** Whether the box in view can be changed. While things are added, only theirs can. */
  get isEditing() {
    return this.mode === "correct" || (this.mode === "add" && this.review.chosen !== this.host);
  }

  show(event) {
    document.body.classList.toggle("drawing", Boolean(this.mode));
    for (const mode of ["correct", "add"]) {
      byId(mode).setAttribute("aria-pressed", mode === this.mode);
      byId(mode).disabled = !this.review.stage.showsFrame;
    }
    if (!event) return;
    setText(byId("drawing-hint"), DRAWING_HINTS[this.mode] ?? "");
    byId("model-box").hidden = this.mode !== "correct" || Boolean(event.added);
    byId("model-box").disabled = !event.drawn;
    byId("undo-box").disabled = !this.review.steps.length;
    this.others = this.review.scan.boxesBeside(event);
    this.paint();
  }

  paint() {
    const { chosen } = this.review;
    const [{ box, width, height }, draft] = [placeOf(chosen), this.drag?.box];
    const isAnother = draft && this.mode === "add" && !this.drag.edges;
    byId("marks").setAttribute("viewBox", `0 0 ${width} ${height}`);
    byId("marks").dataset.box = draft || chosen.drawn ? "drawn" : chosen.on_path ? "on" : "off";
    const [others, margin] = [isAnother ? [...this.others, box] : this.others, this.mode ? 0 : width / 200];
    showBoxes({ box: draft ?? box, margin, others, hasHandles: this.isEditing && !draft });
  }

  closeIn([x0, y0, x1, y1]) {
    const [one, other] = [new DOMPoint(x0, y0), new DOMPoint(x1, y1)].map((point) => point.matrixTransform(this.toWindow));
    const { width, height } = this.figure.getBoundingClientRect();
    const factor = Math.min(width / (other.x - one.x), height / (other.y - one.y)) / BOXES_ACROSS;
    this.zoom.by(factor, middleOf(one, other), this.zoom.centre);
  }

  get toWindow() {
    return byId("marks").getScreenCTM();
  }

  inFrame(pointer) {
    return pointOf(pointer).matrixTransform(this.toWindow.inverse());
  }

  /** The places in the box of the upright and of the level edge that a pointer takes hold of. Null if neither. */
  edgesAt(pointer) {
    if (!this.isEditing) return null;
    const [{ x, y }, { box }] = [this.inFrame(pointer), placeOf(this.review.chosen)];
    const reach = (REACH[pointer.pointerType] ?? REACH.mouse) / this.toWindow.a;
    if (x < box[0] - reach || y < box[1] - reach || x > box[2] + reach || y > box[3] + reach) return null;
    const edges = [x, y].map((at, axis) => {
      const edge = at < (box[axis] + box[axis + 2]) / 2 ? axis : axis + 2;
      const inwards = edge === axis ? at - box[edge] : box[edge] - at;
      return inwards <= Math.min(reach, (box[axis + 2] - box[axis]) / 3) ? edge : null;
    });
    return edges.some((edge) => edge !== null) ? edges : null;
  }

  onDown(pointer) {
    if (pointer.button) pointer.preventDefault(); // the middle button would scroll
    this.figure.setPointerCapture(pointer.pointerId);
    this.pointers.set(pointer.pointerId, pointOf(pointer));
    if (this.pointers.size > 1 || pointer.button) this.cancel(); // these move the picture
    else this.drag = { start: this.inFrame(pointer), edges: this.edgesAt(pointer), before: placeOf(this.review.chosen).box };
  }

  onMove(pointer) {
    const [last, now] = [this.pointers.get(pointer.pointerId), pointOf(pointer)];
    if (!last) {
      const cursor = CURSORS[this.edgesAt(pointer)];
      return this.figure.style.setProperty("--cursor", cursor ? `${cursor}-resize` : "crosshair");
    }
    this.pointers.set(pointer.pointerId, now);
    const other = [...this.pointers.values()].find((point) => point !== now);
    if (!other && !this.drag) this.zoom.by(1, last, now);
    if (other) this.zoom.by(distanceOf(now, other) / (distanceOf(last, other) || 1), middleOf(last, other), middleOf(now, other));
    if (!this.drag) return;
    this.drag.box = this.boxAt(this.inFrame(pointer));
    this.paint();
  }

  onUp({ pointerId }) {
    const { box, edges, before } = this.drag ?? {};
    this.pointers.delete(pointerId);
    this.cancel();
    const least = edges ? 1 : Math.max(1, LEAST_DRAG / this.toWindow.a); // a click that slips draws nothing
    if (!box || Math.min(box[2] - box[0], box[3] - box[1]) < least) return;
    if (this.mode === "add" && !edges) this.review.add(box);
    else if (!isSame(box, before)) this.review.correct(box);
  }

  cancel() {
    this.drag = null;
    this.paint();
  }

  /** An edge moves by as much as the pointer, so that a finger need not cover it. */
  boxAt({ x, y }) {
    const [{ start, edges, before }, { width, height }] = [this.drag, placeOf(this.review.chosen)];
    const moves = [x - start.x, y - start.y];
    const raw = edges ? before.map((value, edge) => value + (edges.includes(edge) ? moves[edge % 2] : 0)) : [start.x, start.y, x, y];
    const [x0, y0, x1, y1] = raw.map((value, edge) => clamped(Math.round(value), 0, edge % 2 ? height : width));
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }
}
