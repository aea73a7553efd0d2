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
    if (event !== this.event) this.showPictures(event);
    this.event = event;
    if (!event || (this.enlarged && byId(this.enlarged).hidden)) this.enlarge(event && "frame");
    if (!event) return;
    byId("like").disabled = !event.group;
    byId("like").title = event.group ? "Key: M" : "This event has no embedding: scan its recording again";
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

  showPictures(event) {
    const video = byId("clip").firstElementChild;
    if (!event) return video.pause();
    const [image, marks] = byId("frame").children;
    this.pictures.show(image, [event.image, event.overlay, event.crop], (name) => {
      marks.style.visibility = name && name !== event.crop ? "" : "hidden";
      byId("lacking").textContent = lackingText(event, name);
    });
    const [x0, y0, x1, y1] = event.box;
    const margin = event.width / 200;
    const box = { x: x0 - margin, y: y0 - margin, width: x1 - x0 + 2 * margin, height: y1 - y0 + 2 * margin };
    marks.setAttribute("viewBox", `0 0 ${event.width} ${event.height}`);
    for (const [name, value] of Object.entries(box)) marks.firstElementChild.setAttribute(name, value);
    marks.firstElementChild.classList.toggle("on", event.on_path);
    this.pictures.show(byId("crop").firstElementChild, [event.crop]);
    video.autoplay = !matchMedia("(prefers-reduced-motion)").matches;
    this.pictures.show(video, [event.clip], (name) => {
      byId("clip").hidden = !name;
      if (!name && this.enlarged === "clip") this.enlarge("frame");
    });
  }
}
