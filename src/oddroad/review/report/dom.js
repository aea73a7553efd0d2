// Helpers for the document. Names come from users' files, so they only ever reach it as text.

const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const onClick = (id, action) => byId(id).addEventListener("click", action);

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Leaves an unchanged text alone, or a screen reader would say it again. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Leaves unchanged children alone, or a click that is under way would be lost. */
function setChildren(element, children) {
  const isUnchanged = element.children.length === children.length && children.every((child, at) => element.children[at] === child);
  if (!isUnchanged) element.replaceChildren(...children);
}

function download(name, lines) {
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  make("a", { href, download: name }).click();
}
