// Wording. Names come from users' files, so they only ever reach the page as textContent or title.

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const cameraName = (item) => (item.topic === null ? item.source : `${item.source}  ${item.topic}`);
const fullName = (event) => (event.photo ? `${cameraName(event)} › ${event.photo}` : cameraName(event));
const rankName = (event) => (event.rank ? `#${event.rank}` : "Earlier");
const placeName = (event) => (event.on_path ? "on the path" : "off the path");
const shownScore = (event) => event.score.toFixed(1);
const percent = (likeness) => `${Math.round(100 * likeness)} %`;
const ending = (text, length) => (text.length > length ? `…${text.slice(1 - length)}` : text);
const joined = (parts) => parts.filter(Boolean).join(" · ");

function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

function factsOf(event) {
  const isTimed = event.time !== null;
  return joined([
    rankName(event),
    placeName(event),
    `score ${shownScore(event)}`,
    isTimed && `pictured at ${clock(event.time, 1)}, frame ${event.frame}`,
    isTimed && event.start !== null && `seen ${clock(event.start, 1)} – ${clock(event.end, 1)}`,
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
  const name = teacher.rank ? `#${teacher.rank}` : "an earlier event";
  const label = teacher.label ? ` (${teacher.label})` : "";
  return `${verdict === "accepted" ? "Raised" : "Lowered"}: ${percent(likeness)} like ${verdict} ${name}${label}`;
}

function lostSeconds(recording, kind) {
  return (recording[kind] ?? []).reduce((total, [start, end]) => total + end - start, 0);
}

function lossText(recording) {
  const [unread, blind] = ["unread", "blind"].map((kind) => lostSeconds(recording, kind));
  return joined([
    unread ? `${clock(unread)} not read` : recording.problem && "not fully read",
    blind && `${clock(blind)} blind`,
  ]);
}

function summaryText(summary, shown) {
  const total = (seconds) => summary.recordings.reduce((sum, recording) => sum + seconds(recording), 0);
  const unread = total((recording) => lostSeconds(recording, "unread"));
  const blind = total((recording) => lostSeconds(recording, "blind"));
  const seen = total((recording) => Math.max(0, lengthOf(recording) - lostSeconds(recording, "unread"))) - blind;
  return joined([
    `${counted(summary.events, "event")}, ${number(summary.events_on_path)} on the path`,
    shown < summary.events && `the first ${number(shown)} are in this file; oddroad review shows all`,
    `${seen > 0 ? `${clock(seen)} scanned in ` : ""}${counted(summary.recordings.length, "recording")}`,
    unread && `${clock(unread)} not read`,
    blind && `${clock(blind)} blind`,
    `model ${summary.model.name} (${summary.model.weights_hash.slice(0, 12)})`,
    `threshold ${summary.model.threshold.toFixed(2)}`,
    `${summary.settings.rate} frames a second`,
  ]);
}

/** With a tail that was cut off. Photos have no length. */
function lengthOf(recording) {
  if (recording.kind === "photos") return 0;
  return (recording.unread ?? []).reduce((length, [, end]) => Math.max(length, end), recording.duration ?? 0);
}
