// Joins the parts. `page.py` puts the scripts into one module, so they share their top-level names.

const data = JSON.parse(byId("data").textContent);
const store = data.server ? new ServerStore(data) : new BrowserStore(data);
const vectorsComing = store.vectors();

const scan = new Scan(data, JSON.parse(byId("table").textContent));
const opinions = new Opinions(scan, store, data);
const teaching = new Teaching(data.teaching, await vectorsComing, scan.events);
const pictures = new Pictures(store, scan, data);
const review = new Review(scan, store, opinions, teaching, new Suggestions(teaching, data.suggest_from), pictures);

const newCount = countOf(scan.events, "new");
Object.assign(byId("show-new"), { textContent: `${number(newCount)} new`, hidden: !newCount });
review.filters.form.elements.new.parentElement.hidden = !newCount;

let redrawing = 0;
function drawSoon() {
  cancelAnimationFrame(redrawing);
  redrawing = requestAnimationFrame(() => review.draw());
}
pictures.onMissing = drawSoon;
new ResizeObserver(drawSoon).observe(byId("tiles"));
addEventListener("beforeunload", (leaving) => store.unkept.size && leaving.preventDefault());

bindKeys(review);
bindClicks(review);
review.filters.read();
store.start((filed, ids) => review.onNews(filed, ids));
