// What verdicts teach about lookalikes. It goes on from where `review/teaching.py` left off, one verdict at a time.

const LIKENESSES_AT_ONCE = 100_000; // about 40 ms
const pullAt = (pulls, likeness) => pulls[(Math.min(1, likeness) * (pulls.length - 1) + 0.5) | 0];

class Teaching {
  /** `vectors` has one for each event that the page was sent, and then for each judged thing that is absent. */
  constructor({ size, scale, pulls, nearest, absent, sent }, vectors, events) {
    Object.assign(this, { size, scale, pulls, vectors });
    const absentThings = absent.map((thing, at) => ({ ...thing, row: sent + at, group: `absent ${at}` }));
    this.things = [...events.slice(0, sent), ...absentThings];
    Object.assign(this, { sent, nearest: {}, teachers: {}, shifts: new Float32Array(sent) });
    for (const [verdict, pulled] of Object.entries(nearest)) {
      const [rows, likeness] = [new Int32Array(sent).fill(-1), new Float32Array(sent)];
      for (const [row, teacher, value] of pulled) [rows[row], likeness[row]] = [teacher, value];
      this.nearest[verdict] = { rows, likeness };
      this.teachers[verdict] = new Set(pulled.map(([, teacher]) => teacher));
    }
    this.learn(Infinity);
  }

  vector(row) {
    return this.vectors.subarray(row * this.size, (row + 1) * this.size);
  }

  likeness(vector, row) {
    const { vectors, size, scale } = this;
    let total = 0;
    for (let at = 0, from = row * size; at < size; at++) total = (total + vector[at] * vectors[from + at]) | 0;
    return Math.min(1, total / scale ** 2);
  }

  /** Of every event that the page was sent, to a vector. */
  likenesses(vector) {
    return new Float32Array(this.sent).map((_, row) => this.likeness(vector, row));
  }

  /** For each value of a field, the rows of those that speak for it: the first of each group that has the value. */
  speakers(name) {
    const byValue = new Map();
    for (const thing of this.things) {
      if (!thing[name] || !thing.group) continue;
      if (!byValue.has(thing[name])) byValue.set(thing[name], new Map());
      if (!byValue.get(thing[name]).has(thing.group)) byValue.get(thing[name]).set(thing.group, thing.row);
    }
    return new Map([...byValue].map(([value, rows]) => [value, new Set(rows.values())]));
  }

  /** A grid gives dozens of new teachers at once. Those beyond `budget` are left for later, so that keys stay quick. */
  learn(budget = LIKENESSES_AT_ONCE) {
    clearTimeout(this.later);
    const speakers = this.speakers("verdict");
    this.shifts.fill(0);
    for (const [verdict, { rows, likeness }] of Object.entries(this.nearest)) {
      const [before, teachers] = [this.teachers[verdict], speakers.get(verdict) ?? new Set()];
      if (!before.size && !teachers.size) continue;
      const offer = (row, teacher, value) => {
        if (value > likeness[row]) [rows[row], likeness[row]] = [teacher, value];
      };
      rows.forEach((teacher, row) => {
        if (teacher < 0 || teachers.has(teacher)) return;
        const others = this.pull(verdict, row) ? teachers : []; // if the nearest had no pull, no other has
        [rows[row], likeness[row]] = [-1, 0];
        for (const other of others) offer(row, other, this.likeness(this.vector(other), row));
      });
      for (const teacher of [...teachers].filter((row) => !before.has(row))) {
        if (budget > 0) this.likenesses(this.vector(teacher)).forEach((value, row) => offer(row, teacher, value));
        else teachers.delete(teacher);
        budget -= this.sent;
      }
      this.teachers[verdict] = teachers;
      const pulls = this.pulls[verdict];
      for (let row = 0; row < this.sent; row++) this.shifts[row] += pullAt(pulls, likeness[row]);
    }
    if (budget < 0) this.later = setTimeout(() => this.learn(), 20);
  }

  pull(verdict, row) {
    return pullAt(this.pulls[verdict], this.nearest[verdict].likeness[row]);
  }

  /** What moved an open event, if anything did by enough to notice. */
  reason({ row, verdict: own }) {
    const shift = this.shifts[row] ?? 0;
    if (own || Math.abs(shift) < 0.1) return null;
    const [verdict] = Object.keys(this.nearest).sort((a, b) => shift * (this.pull(b, row) - this.pull(a, row)));
    const { rows, likeness } = this.nearest[verdict];
    return { verdict, teacher: this.things[rows[row]], likeness: likeness[row] };
  }
}
