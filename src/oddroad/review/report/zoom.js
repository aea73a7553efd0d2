// Enlarges a part of the large view, so that a box can be drawn around a small thing.

const MOST_ZOOM = 24;

class Zoom {
  /** `left` and `top` are those of the enlarged picture, as shares of the figure. */
  constructor(figure) {
    Object.assign(this, { figure, scale: 1, left: 0, top: 0 });
  }

  get centre() {
    const { left, top, width, height } = this.figure.getBoundingClientRect();
    return { x: left + width / 2, y: top + height / 2 };
  }

  /** What is at the window's point `from` goes to `to`. */
  by(factor, from = this.centre, to = from) {
    const area = this.figure.getBoundingClientRect();
    const scale = clamped(this.scale * factor, 1, MOST_ZOOM);
    const moved = (offset, axis, start, length) =>
      clamped((to[axis] - start) / length - (((from[axis] - start) / length - offset) * scale) / this.scale, 1 - scale, 0);
    this.set(scale, moved(this.left, "x", area.left, area.width), moved(this.top, "y", area.top, area.height));
  }

  set(scale = 1, left = 0, top = 0) {
    Object.assign(this, { scale, left, top });
    for (const [name, value] of Object.entries({ scale, left, top })) this.figure.style.setProperty(`--${name}`, value);
  }
}
