// The search of the close-ups by words. The server first needs its model, and an embedding of each close-up.

const PROGRESS_MILLISECONDS = 700;

class WordSearch {
  /** `onFound(words, likenesses)` shows a result. */
  constructor(review, onFound) {
    Object.assign(this, { review, onFound, words: "", asked: 0 });
    const field = review.filters.form.elements.words;
    for (const id of ["search-pictures", "search-instead"])
      onClick(id, () => (field.value.trim() ? this.ask(field.value.trim()) : field.focus()));
    field.addEventListener("keydown", ({ key, shiftKey, isComposing }) => {
      const isWanted = key === "Enter" && !isComposing && (shiftKey || !review.queue.shown.length);
      if (isWanted && review.store.isSent && field.value.trim()) this.ask(field.value.trim());
    });
    onClick("indexing-go", () => this.onGo());
    onClick("indexing-close", () => this.close());
  }

  async ask(words, mayDownload = false) {
    const { review } = this;
    const [asked, steps] = [++this.asked, review.steps.length];
    let { chosen } = review;
    this.words = words;
    try {
      let state = await review.store.startIndexing(mayDownload);
      if (state.download) return this.offerDownload(state.download);
      for (; state.running && asked === this.asked; state = await review.store.indexing()) {
        if (state.done < state.total && !review.card && review.filters.wanted.words) {
          review.filters.set({ words: "" }); // no text matched, and there is time to go on reviewing
          chosen = review.chosen;
        }
        this.notice(indexingText(state), state.done ? "Show the best so far" : "", () => this.show());
        await new Promise((wake) => setTimeout(wake, PROGRESS_MILLISECONDS));
      }
      if (asked !== this.asked) return;
      if (state.failure) throw new Error(`${capitalised(state.failure)}.`);
      // The pictures must not change under someone who has gone on judging.
      if (review.chosen === chosen && review.steps.length === steps) await this.show(true);
      else this.notice(`The search for “${words}” is ready.`, "Show", () => this.show(true));
    } catch (error) {
      this.notice(error.message);
    }
  }

  offerDownload(size) {
    const text = `Searching the pictures needs the model SigLIP 2: one download of ${size} from huggingface.co. Your pictures stay here.`;
    this.notice(text, `Download ${size}`, () => this.ask(this.words, true));
  }

  async show(isLast = false) {
    const { words, asked } = this;
    try {
      const cosines = await this.review.store.matches(words);
      if (asked !== this.asked) return;
      if (isLast) this.close();
      this.onFound(words, cosines);
    } catch (error) {
      this.notice(error.message);
    }
  }

  notice(text, button = "", onGo = null) {
    setText(byId("indexing").firstElementChild, text);
    setText(byId("indexing-go"), button);
    byId("indexing-go").hidden = !button;
    byId("indexing").hidden = false;
    this.onGo = onGo;
  }

  close() {
    this.asked++;
    byId("indexing").hidden = true;
  }
}
