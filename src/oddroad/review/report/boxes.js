// Boxes, and the frames in which they hold. All are in the frame's pixels, whatever the size of its picture.

const FRAME_FIELDS = ["width", "height", "recording", "time", "frame", "stamp_ns", "log_ns"];
/** Of a drawn box, whatever the order of its fields; and of any plain value. */
const asText = (value) => JSON.stringify(value, ["box", ...FRAME_FIELDS]);

/** A drawn box names its own frame, which after another scan need not be the event's best. */
const placeOf = (event) => event.drawn ?? event;
const drawnIn = (place, box) => ({ box, ...Object.fromEntries(FRAME_FIELDS.map((name) => [name, place[name] ?? null])) });
const momentOf = ({ recording, time, width }) => `${recording} ${time} ${width}`;
const frameKey = (event) => `${event.topic} ${momentOf(placeOf(event))}`;
/** To reject an added thing is to take it back, since the model raised no alarm there. */
const isTakenBack = (event) => Boolean(event.added) && (!event.verdict || event.verdict === "rejected");
const clamped = (value, least, most) => Math.max(least, Math.min(value, most));

/** A thing that was missed in the frame that shows `host`. */
function addedBeside(host, box) {
  const id = Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const { version, source, topic, photo, utc, latitude, longitude } = host;
  const place = drawnIn(placeOf(host), box);
  const [start, end] = [place.time, place.time];
  return { version, id, source, topic, photo, utc, latitude, longitude, ...place, start, end, score: 0, on_path: true, added: true };
}

/** The square that a close-up shows, as `core/boxes.py` has it. */
function squareAround({ box: [x0, y0, x1, y1], width, height }, { context, least }) {
  const side = Math.max(least, context * Math.max(x1 - x0, y1 - y0));
  const [left, top] = [clamped((x0 + x1 - side) / 2, 0, width - side), clamped((y0 + y1 - side) / 2, 0, height - side)];
  return [left, top, Math.min(side, width), Math.min(side, height)];
}

/** Draws boxes over the large view. */
function showBoxes({ box: [x0, y0, x1, y1], margin, others, hasHandles }) {
  const [own, rest, handles] = byId("marks").children;
  const sides = { x: x0 - margin, y: y0 - margin, width: x1 - x0 + 2 * margin, height: y1 - y0 + 2 * margin };
  for (const [name, value] of Object.entries(sides)) own.setAttribute(name, value);
  rest.setAttribute("d", others.map(([left, top, right, bottom]) => `M${left} ${top}H${right}V${bottom}H${left}z`).join(""));
  const [x, y] = [(x0 + x1) / 2, (y0 + y1) / 2];
  const points = [[x0, y0], [x, y0], [x1, y0], [x1, y], [x1, y1], [x, y1], [x0, y1], [x0, y]];
  handles.setAttribute("d", hasHandles ? points.map((point) => `M${point}h0`).join("") : "");
}
