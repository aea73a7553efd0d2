// Orders the events by their likeness to something: an event, a picture of the user's, or words.

class Search {
  constructor(review) {
    // The address names these queries, but cannot hold them.
    Object.assign(this, { review, queries: new Map(), before: null });
    this.words = new WordSearch(review, (words, cosines) => this.likeWords(words, cosines));
    byId("like-picture").hidden = byId("search-pictures").hidden = !review.store.isSent; // they need a model
    onClick("like", () => this.like(review.chosen));
    onClick("query", ({ target }) => target.matches("button") && this.end());
    onClick("like-picture", () => byId("picture").click());
    byId("picture").addEventListener("change", ({ target }) => {
      if (target.files.length) this.likePicture(target.files[0]);
      target.value = "";
    });
  }

  /** What the address asks for, if it asks: a `text` about it, each event's `likenesses`, and perhaps its `words`. */
  query({ like }) {
    const example = this.review.scan.byId.get(like);
    const query = example ? this.ofVector(rankName(example), this.review.teaching.vector(example.row)) : this.queries.get(like);
    byId("query").hidden = !query;
    byId("query").firstElementChild.textContent = query?.text ?? "";
    return query;
  }

  ofVector(name, vector) {
    return { text: `Most like ${name} first.`, likenesses: this.review.teaching.likenesses(vector) };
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
      this.queries.set("picture", this.ofVector(file.name, await this.review.store.embed(file)));
      this.review.warn("");
      this.begin({ like: "picture" });
    } catch (error) {
      this.review.warn(error.message);
    }
  }

  /** A close-up that is not embedded has no cosine. */
  likeWords(words, cosines) {
    const unseen = sum(cosines, (cosine) => Number(cosine === null));
    const text = `Best matches for “${words}” first.${unseen ? ` Last, as not looked at: ${counted(unseen, "event")}.` : ""}`;
    this.queries.set("words", { text, words, likenesses: Float32Array.from(cosines, (cosine) => cosine ?? -1) });
    this.begin({ like: "words", words: "" });
  }

  begin(filters) {
    if (!this.review.queue.likenesses) this.before = this.review.chosen;
    this.review.filters.set(filters);
  }

  /** Goes back to the event from which the search began. */
  end() {
    this.review.filters.set({ like: "" });
    if (this.review.queue.shown.includes(this.before)) this.review.reveal(this.before);
  }
}
