// Mouse, touch and keyboard on the picture.

import { distance } from "./sketch.js";

const DRAG_PIXELS = 5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
export const ZOOM_STEP = 1.5;

const minus = ([x, y], [u, v]) => [x - u, y - v];
const between = ([x, y], [u, v]) => [(x + u) / 2, (y + v) / 2];

/** What one press does as it moves, ends, or gives way to a pinch. */
function press(sketch, event, start) {
  const { viewer, handle, shape, tool } = sketch;
  const drawing = event.button === 0 && tool !== "move";
  if (drawing && handle >= 0) {
    const done = () => sketch.set(sketch.shape);
    const move = () => {
      shape.points[handle] = sketch.cursor;
      sketch.paint();
    };
    return { move, end: done, cancel: done };
  }
  if (drawing && tool !== "polygon") {
    sketch.abandon();
    sketch.mark();
    return { end: () => sketch.close(), cancel: () => sketch.abandon() };
  }
  let [last, dragged] = [start, false];
  const move = (point) => {
    dragged ||= distance(start, point) > DRAG_PIXELS;
    if (!dragged) return;
    viewer.moveBy(minus(point, last));
    last = point;
  };
  return { move, end: () => drawing && !dragged && sketch.mark() };
}

export function listenToPointers(sketch) {
  const { viewer } = sketch;
  const [on, down] = [viewer.element.addEventListener.bind(viewer.element), new Map()];
  let current = null;
  const track = (event) => {
    const point = viewer.screenPoint(event);
    sketch.crosshair = false;
    sketch.moveTo(viewer.toImage(point));
    return point;
  };
  on("pointerdown", (event) => {
    if (event.button > 1) return;
    viewer.element.setPointerCapture(event.pointerId);
    down.set(event.pointerId, track(event));
    current?.cancel?.();
    current = down.size === 1 ? press(sketch, event, down.get(event.pointerId)) : null;
  });
  on("pointermove", (event) => {
    const [before, point] = [[...down.values()], track(event)];
    if (!down.has(event.pointerId)) return;
    down.set(event.pointerId, point);
    current?.move?.(point);
    if (down.size !== 2) return;
    const after = [...down.values()];
    viewer.moveBy(minus(between(...after), between(...before)));
    viewer.zoom((distance(...after) || 1) / (distance(...before) || 1), between(...after));
  });
  const release = (how) => (event) => {
    if (down.delete(event.pointerId)) current?.[how]?.();
    current = null;
  };
  on("pointerup", release("end"));
  on("pointercancel", release("cancel"));
  on("dblclick", () => sketch.tool === "polygon" && sketch.close());
}

/** `shortcuts` holds more keys, and what they do. */
export function listenToKeys(sketch, shortcuts) {
  const { viewer } = sketch;
  const aim = (step) => {
    const from = sketch.cursor ?? viewer.toImage(viewer.middle);
    sketch.crosshair = true;
    sketch.moveTo(from.map((value, axis) => value + step[axis] / viewer.scale));
    viewer.reveal(sketch.cursor);
  };
  const zoom = (factor) => viewer.zoom(factor, sketch.cursor ? viewer.toScreen(sketch.cursor) : undefined);
  const keys = {
    ...shortcuts,
    " ": () => {
      aim([0, 0]);
      if (sketch.tool !== "move") sketch.mark();
    },
    Enter: () => sketch.close(),
    Backspace: () => sketch.undo(),
    Escape: () => (sketch.draft ? sketch.abandon() : sketch.painting || sketch.set(null)),
    "+": () => zoom(ZOOM_STEP),
    "=": () => zoom(ZOOM_STEP),
    "-": () => zoom(1 / ZOOM_STEP),
    0: () => viewer.fit(),
  };
  viewer.element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in ARROWS || event.key in keys)) return;
    event.preventDefault();
    const step = ARROWS[event.key]?.map((sign) => sign * (event.shiftKey ? 40 : 5));
    if (!step) keys[event.key]();
    else if (sketch.tool === "move") viewer.moveBy(step.map((value) => -4 * value));
    else aim(step);
  });
}
