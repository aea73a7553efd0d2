// Wording.

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const cameraName = (item) => (item.topic === null ? item.source : `${item.source}  ${item.topic}`);
const fullName = (event) => (event.photo ? `${cameraName(event)} › ${event.photo}` : cameraName(event));
const rankName = (event) => (event.rank ? `#${event.rank}` : event.added ? "Added" : "Earlier");
const placeName = (event) => (event.on_path ? "on the path" : "off the path");
const thingName = (thing) => (thing.rank ? `#${thing.rank}` : "an earlier event");
const kindsText = (kind) => ({ animal: "animals", vehicle: "vehicles", person: "people", artefact: "artefacts" })[kind] ?? kind;
const dayText = (day) => (day === NO_DAY ? "No date" : day);
const shownScore = (event) => event.score.toFixed(1);
const scoreText = (event) => (event.added ? "drawn" : `score ${shownScore(event)}`);
const percent = (likeness) => `${Math.round(100 * likeness)} %`;
const ending = (text, length) => (text.length > length ? `…${text.slice(1 - length)}` : text);
const rangeText = (start, count, all) => (all ? `${number(start + 1)}–${number(start + count)} of ${number(all)}` : "");
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const joined = (parts) => parts.filter(Boolean).join(" · ");

function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

function factsOf(event) {
  const [isTimed, { time, frame }] = [event.time !== null, placeOf(event)];
  const moment = isTimed && `pictured at ${clock(time, 1)}, frame ${frame}`;
  if (event.added) return joined(["Added", "missed by the model", moment]);
  return joined([
    rankName(event),
    event.kind,
    placeName(event),
    scoreText(event),
    event.drawn && "box corrected",
    moment,
    isTimed &&
      event.start !== null &&
      `seen ${event.start < 0 ? "from the file before" : clock(event.start, 1)} – ${clock(event.end, 1)}`,
    typeof event.distance === "number" && `${event.distance.toFixed(0)} m away`,
    event.new && "new",
    !event.rank && "not found by the last scan",
  ]);
}

function originOf(event) {
  const hasPosition = typeof event.latitude === "number" && typeof event.longitude === "number";
  return joined([
    fullName(event),
    event.utc && `${event.utc.slice(0, 19).replace("T", " ")} UTC`,
    hasPosition && `${event.latitude.toFixed(5)}, ${event.longitude.toFixed(5)}`,
  ]);
}

function reasonText({ verdict, teacher, likeness }) {
  const label = teacher.label ? ` (${teacher.label})` : "";
  return `${verdict === "accepted" ? "Raised" : "Lowered"}: ${percent(likeness)} like ${verdict} ${thingName(teacher)}${label}`;
}

/** Of an event whose large view shows the small picture `shown`, or nothing. */
function lackingText(event, shown) {
  const what = shown ? "The full frame" : "The picture";
  if (!event.image && !event.drawn) return `${what} was not saved: scan again with a higher --top.`;
  if (location.protocol !== "file:") return `${what} could not be loaded.`;
  return `${what} is not here. Keep report.html in its folder, beside ${event.drawn ? "frames/ and kept/" : "cards/, frames/ and clips/"}.`;
}

/** Says so when only some have a label. */
function labelsText(events) {
  const counts = new Map();
  for (const { label } of events) if (label) counts.set(label, (counts.get(label) ?? 0) + 1);
  const text = ([label, count]) => (count === events.length ? label : `${label} (${number(count)} of ${number(events.length)})`);
  return [...counts].map(text).join(", ");
}

/** A verdict that is `unsaved` does not count as given. */
function tallyText(shown, all, unsaved) {
  const counts = { accepted: 0, rejected: 0, dismissed: 0, unsaved: 0 };
  const judged = shown.filter((event) => event.verdict);
  for (const event of judged) counts[unsaved.has(event.id) ? "unsaved" : event.verdict]++;
  return joined([
    (shown.length < all ? `${number(shown.length)} of ` : "") + counted(all, "event"),
    `${number(counts.accepted)} accepted`,
    `${number(counts.rejected)} rejected`,
    counts.dismissed && `${number(counts.dismissed)} dismissed`,
    `${number(shown.length - judged.length)} open`,
    counts.unsaved && `${number(counts.unsaved)} not saved`,
  ]);
}

function stepText({ name, value, before, text }) {
  if (text) return text;
  const [first] = before.keys();
  const whom = before.size > 1 ? counted(before.size, "event") : first.added ? "the added thing" : rankName(first);
  if (name === "drawn") return value ? `Corrected the box of ${whom}` : `Gave ${whom} the model's box again`;
  if (name === "verdict" && before.size === 1 && isTakenBack({ added: first.added, verdict: value })) return `Removed ${whom}`;
  if (!value) return `Cleared the ${name} of ${whom}`;
  if (name === "verdict") return `${capitalised(value)} ${whom}`;
  return name === "label" ? `Labelled ${whom} “${value}”` : `Wrote a note on ${whom}`;
}

function undoText(step, left) {
  if (!left) return `Undone: ${stepText(step)}`;
  return `${left < step.before.size ? "Partly undone" : "Not undone"}, as ${counted(left, "event")} changed in another tab since: ${stepText(step)}`;
}

/** How much was seen: the time in which a camera could be read and was not blind, and photos. */
function amountText(recordings) {
  const [seconds, photos] = [sum(recordings, seenSeconds), sum(recordings, photosOf)];
  if (!photos) return clock(seconds);
  return `${seconds ? `${clock(seconds)} of video and ` : ""}${counted(photos, "photo")}`;
}

function lossText(recordings) {
  const [unread, blind] = ["unread", "blind"].map((kind) => sum(recordings, (recording) => lostSeconds(recording, kind)));
  return joined([
    unread ? `${clock(unread)} not read` : recordings.some(({ problem }) => problem) && "not fully read",
    blind && `${clock(blind)} blind`,
  ]);
}

function coverageText(recordings) {
  return joined([`${amountText(recordings)} scanned in ${counted(recordings.length, "recording")}`, lossText(recordings)]);
}

function summaryText(summary, listed) {
  return joined([
    `${counted(summary.events, "event")}, ${number(summary.events_on_path)} on the path`,
    listed < summary.events && `the first ${number(listed)} are in this file; oddroad review shows all`,
    coverageText(summary.recordings),
    `model ${summary.model.name} (${summary.model.weights_hash.slice(0, 12)})`,
    `threshold ${summary.model.threshold.toFixed(2)}`,
    `${summary.settings.rate} frames a second`,
  ]);
}

const NO_EMBEDDING_TEXT = "This event has no embedding: scan its recording again";
const DRAWING_HINTS = { correct: "Drag an edge or a corner, or drag a new box.", add: "Drag a box around each thing that was missed." };
const ALL_DONE_TEXTS = ["Nothing here is left to review", "Choose a card to see it again."];

function noMatchTexts(words, isServed) {
  if (!words) return ["No event passes these filters", ""];
  const more = isServed ? "" : " With oddroad review, the pictures can be searched too.";
  return [`No event matches “${words}”`, `Kinds, labels, notes and the names of recordings were searched.${more}`];
}

function indexingText({ downloading, done, total }) {
  if (total === undefined) return downloading ? `Downloading SigLIP 2 (${downloading})…` : "Loading SigLIP 2…";
  return `Looking at each close-up, once: ${number(done)} of ${number(total)}. You can go on reviewing.`;
}

function emptyScanTexts({ recordings, problems }) {
  const isSeen = recordings.some((recording) => seenSeconds(recording) >= 0.5 || photosOf(recording));
  const isWhole = !problems.length && !lossText(recordings);
  const heading =
    !isSeen && !isWhole ? "Nothing could be seen" : isWhole ? "Nothing odd was found" : "No events, but not all could be seen";
  return [heading, `${coverageText(recordings)}.`];
}
