// Orders the events by their likeness to something: an event, or a picture of the user's.

class Search {
  constructor(review) {
    Object.assign(this, { review, picture: null, before: null });
    onClick("like", () => this.like(review.chosen));
    onClick("query", ({ target }) => target.matches("button") && this.end());
    onClick("like-picture", () => byId("picture").click());
    byId("picture").addEventListener("change", ({ target }) => {
      if (target.files.length) this.likePicture(target.files[0]);
      target.value = "";
    });
  }

  /** Each event's likeness to what the address asks for, if it asks. */
  likenesses({ like }) {
    const { scan, teaching } = this.review;
    const example = scan.byId.get(like);
    const query = example ? { name: rankName(example), vector: teaching.vector(example.row) } : like && this.picture;
    byId("query").hidden = !query;
    byId("query").firstElementChild.textContent = query ? `Most like ${query.name} first.` : "";
    return query ? teaching.likenesses(query.vector) : null;
  }

  toggle() {
    if (this.review.queue.likenesses) this.end();
    else this.like(this.review.chosen);
  }

  like(event) {
    if (event?.group) this.begin({ like: event.id });
  }

  async likePicture(file) {
    this.review.warn("Looking at the picture…");
    try {
      this.picture = { name: file.name, vector: await this.review.store.embed(file) };
      this.review.warn("");
      this.begin({ like: "picture" });
    } catch (error) {
      this.review.warn(error.message);
    }
  }

  begin(query) {
    if (!this.review.queue.likenesses) this.before = this.review.chosen;
    this.review.filters.set(query);
  }

  /** Goes back to the event from which the search began. */
  end() {
    this.review.filters.set({ like: "" });
    if (this.review.queue.shown.includes(this.before)) this.review.reveal(this.before);
  }
}
