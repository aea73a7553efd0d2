// The large view of the chosen event, and the buttons that judge it.

const VERDICT_BUTTONS = [...byId("actions").querySelectorAll("button[value]")];

class Stage {
  constructor(pictures, explain, timelineOf) {
    Object.assign(this, { pictures, explain, timelineOf });
  }

  /** "frame" or "clip", if that fills the window. */
  get enlarged() {
    return document.body.dataset.full;
  }

  /** Naming what already fills the window, or nothing, ends that. */
  enlarge(name) {
    if (name && name !== this.enlarged && this.event && !byId(name).hidden) document.body.dataset.full = name;
    else delete document.body.dataset.full;
  }

  show(event) {
    byId("stage").hidden = !event;
    if (event !== this.event) this.showClip(event);
    this.event = event;
    if (!event || (this.enlarged && byId(this.enlarged).hidden)) this.enlarge(event && "frame");
    if (!event) return;
    this.showFrame(event);
    this.pictures.showCloseUp(byId("crop"), event);
    byId("like").disabled = !event.group;
    byId("like").title = event.group ? "Key: M" : event.added ? "An added thing has no embedding" : NO_EMBEDDING_TEXT;
    setText(byId("facts"), factsOf(event));
    setText(byId("origin"), originOf(event));
    setText(byId("why"), this.explain(event));
    const timeline = this.timelineOf(event);
    setChildren(byId("own-timeline"), [timeline.element]);
    timeline.mark(event);
  }

  /** The buttons say how many they would judge. `isAll` if that is all of a card of several. */
  showScope(scope, isAll) {
    const amount = scope.length > 1 ? ` ${isAll ? "all " : ""}${number(scope.length)}` : "";
    for (const button of VERDICT_BUTTONS) {
      setText(button, button.dataset.verb + amount);
      button.setAttribute(
        "aria-pressed",
        scope.every(({ verdict }) => verdict === button.value),
      );
    }
    byId("clear").disabled = !scope.some(({ verdict }) => verdict);
  }

  /** They are loaded again when next shown. */
  forget() {
    this.event = this.frames = null;
    this.pictures.boxesShown.delete(byId("crop"));
  }

  showFrame(event) {
    const [image, marks] = byId("frame").children;
    const names = [...this.pictures.scan.framesOf(event), event.crop].filter(Boolean);
    if (isSame(names, this.frames)) return;
    this.frames = names;
    this.pictures.show(image, names, (name) => {
      this.showsFrame = Boolean(name) && name !== event.crop;
      marks.style.visibility = this.showsFrame ? "" : "hidden";
      const isSmall = !this.showsFrame || this.pictures.scan.inFrameOf(event).some(({ overlay }) => overlay === name);
      byId("lacking").textContent = isSmall ? lackingText(event, name) : "";
    });
  }

  showClip(event) {
    const video = byId("clip").firstElementChild;
    if (!event) return video.pause();
    video.autoplay = !matchMedia("(prefers-reduced-motion)").matches;
    this.pictures.show(video, [event.clip], (name) => {
      byId("clip").hidden = !name;
      if (!name && this.enlarged === "clip") this.enlarge("frame");
    });
  }
}
