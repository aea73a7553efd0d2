// Suggests a label: that of a lookalike which the user labelled, else the words searched for, else the kind.

class Suggestions {
  constructor(teaching, leastLikeness) {
    Object.assign(this, { teaching, leastLikeness, words: "" });
  }

  /** Call it when any label has changed. */
  forget() {
    this.labelled = null;
  }

  for(event) {
    const lookalike = this.lookalikeOf(event);
    if (lookalike)
      return { label: lookalike.thing.label, why: `${percent(lookalike.likeness)} like ${thingName(lookalike.thing)}` };
    if (this.words) return { label: this.words.replace(/^(an?|the) /i, ""), why: "What you searched for" };
    return event.kind && { label: event.kind, why: "Its kind" };
  }

  /** The most like of the labelled things, unless the model gave the two different kinds. */
  lookalikeOf(event) {
    const { teaching } = this;
    if (!event.group) return null;
    this.labelled ??= [...teaching.speakers("label").values()].flatMap((rows) => [...rows]);
    const vector = teaching.vector(event.row);
    let best = null;
    for (const row of this.labelled) {
      const [thing, likeness] = [teaching.things[row], teaching.likeness(vector, row)];
      const isOfKind = !thing.kind || !event.kind || thing.kind === event.kind;
      if (isOfKind && likeness >= (best?.likeness ?? this.leastLikeness)) best = { thing, likeness };
    }
    return best;
  }
}
