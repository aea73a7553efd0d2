// A recording's events in time. Those that overlap get lanes; a click or the arrow keys reach every one.

const [TIMELINE_WIDTH, LEAST_BAR, LANE, MOST_LANES] = [1000, 6, 10, 6];
const AXIS_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

class Timeline {
  /** `onChoose(event)` is called for a click or key; `onOpen()` when the choice is final. */
  constructor(recording, events, onChoose, onOpen = () => {}) {
    this.element = fromTemplate("timeline");
    this.length = lengthOf(recording) || events.reduce((length, event) => Math.max(length, event.end ?? 0), 0);
    this.bars = this.layOut(events.filter((event) => event.start !== null));
    this.svg = this.element.querySelector("svg");
    if (this.length) this.draw(recording);
    else this.element.hidden = true;
    const choose = (bar) => bar && (this.mark(bar.event), onChoose(bar.event));
    this.svg.addEventListener("click", (click) => (choose(this.barAt(click)), onOpen()));
    this.svg.addEventListener("keydown", (press) => {
      const at = this.bars.indexOf(this.chosen);
      const to = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: this.bars.length - 1 }[press.key];
      if (press.key === "Enter") onOpen();
      else if (to === undefined) return;
      choose(this.bars[to]);
      press.preventDefault();
      press.stopPropagation();
    });
  }

  x(seconds) {
    return (TIMELINE_WIDTH * seconds) / (this.length || 1);
  }

  layOut(events) {
    const ends = [];
    const bars = events
      .toSorted((a, b) => a.start - b.start || a.row - b.row)
      .map((event) => {
        // An event of a drive may begin or end in another of its files.
        const [start, end] = [Math.max(0, event.start), Math.min(this.length, event.end)];
        const width = Math.max(LEAST_BAR, this.x(end - start));
        const left = Math.min(this.x(start), TIMELINE_WIDTH - width);
        let lane = ends.findIndex((end) => end + 1 <= left);
        if (lane < 0) lane = ends.length < MOST_LANES ? ends.length : ends.indexOf(Math.min(...ends));
        ends[lane] = Math.max(ends[lane] ?? 0, left + width);
        return { event, left, width, lane };
      });
    this.height = LANE * Math.max(1, ends.length) + 2;
    return bars;
  }

  draw(recording) {
    this.svg.setAttribute("viewBox", `0 0 ${TIMELINE_WIDTH} ${this.height}`);
    this.svg.style.height = `${this.height}px`;
    for (const kind of ["unread", "blind"]) {
      const stretch = ([start, end]) => `M${this.x(start)} 0H${this.x(end)}V${this.height}H${this.x(start)}z`;
      this.svg.querySelector(`.${kind}`).setAttribute("d", (recording[kind] ?? []).map(stretch).join(""));
    }
    for (const [place, bars] of Map.groupBy(this.bars, ({ event }) => (event.on_path ? "on" : "off"))) this.paint(place, bars);
    const step = AXIS_STEPS.find((seconds) => 6 * seconds >= this.length) ?? this.length / 6;
    for (let time = 0; time < 0.93 * this.length; time += step) {
      const tick = this.element.querySelector(".axis").appendChild(document.createElement("span"));
      tick.textContent = clock(time);
      tick.style.left = `${(100 * time) / this.length}%`;
    }
  }

  paint(name, bars) {
    const shape = ({ left, width, lane }) => `M${left} ${2 + lane * LANE}h${width}v${LANE - 2}h${-width}z`;
    this.svg.querySelector(`.${name}`).setAttribute("d", bars.map(shape).join(""));
  }

  mark(event) {
    this.chosen = this.bars.find((bar) => bar.event === event);
    this.paint("chosen", this.chosen ? [this.chosen] : []);
  }

  /** Where bars lie on each other, each click gives the next. */
  barAt({ clientX, clientY }) {
    const area = this.svg.getBoundingClientRect();
    const [x, lane] = [(TIMELINE_WIDTH * (clientX - area.left)) / area.width, Math.floor((clientY - area.top - 1) / LANE)];
    const distance = (bar) => Math.max(0, bar.left - x, x - bar.left - bar.width) + LANE * Math.abs(bar.lane - lane);
    const least = this.bars.reduce((best, bar) => Math.min(best, distance(bar)), Infinity);
    const nearest = this.bars.filter((bar) => distance(bar) === least);
    return nearest[(nearest.indexOf(this.chosen) + 1) % nearest.length];
  }
}
