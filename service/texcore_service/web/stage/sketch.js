// The shape on the picture: a polygon, lasso or box, while it is drawn and once it is closed.

import { fill, svg } from "../ui/dom.js";

const GRAB_PIXELS = matchMedia("(pointer: coarse)").matches ? 20 : 10;
export const distance = ([x, y], [u, v]) => Math.hypot(x - u, y - v);
const corners = ([[x, y], [u, v]]) => [
  [x, y],
  [u, y],
  [u, v],
  [x, v],
];

export const isBrush = (tool) => tool === "brush" || tool === "eraser";
const isFreehand = (tool) => tool === "lasso" || isBrush(tool);

/**
 * Sends `change` when `region` changes, `draft` when an open polygon does, and `stroke` with each stroke of the brush
 * or eraser. All points are in pixels of the image.
 */
export class Sketch extends EventTarget {
  tool = "polygon";
  /** Where the pointer or the keyboard's crosshair is. */
  cursor = null;
  crosshair = false;
  /** Each is `{ tool, points }`. A box's points are two opposite corners. */
  draft = null;
  shape = null;
  /** The brush's `width` in pixels of the image, and its `colour`. */
  brush = { width: 1, colour: "#fff" };
  /** While painting, the shape is put aside. */
  painting = false;
  #canvas = svg("svg", { class: "sketch", "aria-hidden": "true" });

  constructor(viewer) {
    super();
    this.viewer = viewer;
    viewer.element.append(this.#canvas);
    viewer.addEventListener("change", () => this.paint());
  }

  /** As the API takes it, or null. */
  get region() {
    if (!this.shape) return null;
    if (this.shape.tool !== "box") return this.shape.points.map((point) => point.map((value) => +value.toFixed(1)));
    const [[x, y], [u, v]] = this.shape.points.map((point) => point.map(Math.round));
    return { bbox: [Math.min(x, u), Math.min(y, v), Math.abs(u - x), Math.abs(v - y)] };
  }

  get openPolygon() {
    return this.draft?.tool === "polygon" ? this.draft : null;
  }

  set(shape) {
    [this.shape, this.draft] = [shape, null];
    this.paint();
    this.dispatchEvent(new Event("change"));
  }

  #near = (one, other) => distance(one, other) * this.viewer.scale < GRAB_PIXELS;

  /** The closed shape's corner under the cursor, as its place in `points`, or -1. */
  get handle() {
    if (this.draft || this.painting || !this.shape || this.shape.tool === "lasso") return -1;
    return this.shape.points.findIndex((point) => this.#near(point, this.cursor));
  }

  moveTo(point) {
    this.cursor = this.viewer.within(point);
    const last = this.draft?.points.at(-1);
    if (this.draft?.tool === "box") this.draft.points[1] = this.cursor;
    if (isFreehand(this.draft?.tool) && distance(last, this.cursor) * this.viewer.scale >= 3) {
      this.draft.points.push(this.cursor);
    }
    this.paint();
  }

  /** Starts a shape, adds a polygon's corner, or ends the shape. */
  mark() {
    const points = this.draft?.points;
    if (!points) this.draft = { tool: this.tool, points: [this.cursor] };
    else if (this.draft.tool !== "polygon") this.close();
    else if (points.length > 2 && this.#near(points[0], this.cursor)) this.close();
    else if (distance(points.at(-1), this.cursor) * this.viewer.scale >= 3) points.push(this.cursor);
    this.#drafted();
  }

  /** A polygon with too few corners stays open. A stray click with another tool is dropped. */
  close() {
    if (!this.draft) return;
    const { tool, points } = this.draft;
    if (isBrush(tool)) {
      this.abandon();
      return void this.dispatchEvent(new CustomEvent("stroke", { detail: { tool, points: [...points, this.cursor] } }));
    }
    // A double click on or beside a corner would leave two handles in one place.
    while (
      tool === "polygon" &&
      points.length > 3 &&
      [points[0], points.at(-2)].some((one) => this.#near(one, points.at(-1)))
    ) {
      points.pop();
    }
    const spans = (axis) => points.some((point) => Math.abs(point[axis] - points[0][axis]) * this.viewer.scale > 3);
    if (points.length >= (tool === "box" ? 2 : 3) && spans(0) && spans(1)) this.set(this.draft);
    else if (tool !== "polygon") this.abandon();
  }

  undo() {
    this.draft?.points.pop();
    if (this.draft?.tool !== "polygon" || !this.draft.points.length) this.draft = null;
    this.#drafted();
  }

  abandon() {
    this.draft = null;
    this.#drafted();
  }

  #drafted() {
    this.paint();
    this.dispatchEvent(new Event("draft"));
  }

  /** The stroke under way, and a ring as wide as the brush. */
  #brushMarks() {
    const { toScreen, scale } = this.viewer;
    const [width, erasing] = [this.brush.width * scale, this.tool === "eraser"];
    const style = `stroke:${erasing ? "#fff8" : this.brush.colour};stroke-width:${width}`;
    const [cx, cy] = toScreen(this.cursor ?? [0, 0]);
    return [
      this.draft &&
        svg("path", { class: "stroke", style, d: `M${[...this.draft.points, this.cursor].map(toScreen).join(" ")}` }),
      this.cursor && isBrush(this.tool) && svg("circle", { class: "ring", cx, cy, r: Math.max(2, width / 2) }),
    ];
  }

  paint() {
    if (this.painting) return void fill(this.#canvas, this.#brushMarks());
    const { toScreen } = this.viewer;
    const { tool, points = [] } = this.draft ?? this.shape ?? {};
    const trailing = this.draft && this.cursor && this.tool === "polygon" ? [this.cursor] : [];
    const outline = tool === "box" && points.length > 1 ? corners(points) : [...points, ...trailing];
    const closing = !this.draft || tool === "box" ? "z" : "";
    const line = (d) => ["halo", "line"].map((name) => svg("path", { class: name, d }));
    const dot = ([cx, cy], place) => svg("circle", { cx, cy, r: this.draft && place === 0 ? 6 : 4 });
    fill(
      this.#canvas,
      outline.length > 0 && line(`M${outline.map(toScreen).join(" ")}${closing}`),
      tool !== "lasso" && points.map(toScreen).map(dot),
      this.crosshair && this.cursor && line(`M${toScreen(this.cursor)}m-13 0h9m8 0h9m-13-13v9m0 8v9`),
    );
  }
}
