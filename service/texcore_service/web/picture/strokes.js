// @ts-check
// Brush strokes: as they are shown, and as the indexed mask that the service learns from.

import { canvasSize, contextOf } from "../stage/raster.js";

/** @import { Point, Stroke } from "./work.js" */

/** Okabe and Ito's colours, which people with colour blindness can tell apart. */
const COLOURS = ["#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7"];
const GOLDEN_ANGLE = 2.39996;

/** @param {number} classId From 1. */
export function colourOf(classId) {
  const wave = (/** @type {number} */ phase) => 150 + 100 * Math.cos(classId * GOLDEN_ANGLE + phase);
  return COLOURS[classId - 1] ?? `#${Uint8Array.from([0, 2.1, 4.2], wave).toHex()}`;
}

/** @param {HTMLCanvasElement} canvas @param {Stroke[]} strokes @param {Point} size */
export function drawStrokes(canvas, strokes, size) {
  const context = contextOf(Object.assign(canvas, canvasSize(size)));
  const scale = canvas.width / size[0];
  context.lineCap = context.lineJoin = "round";
  for (const { classId, width, points } of strokes) {
    const path = new Path2D(`M${points.map((point) => point.map((value) => value * scale)).join(" ")}l.01 0`);
    context.globalCompositeOperation = classId ? "source-over" : "destination-out";
    Object.assign(context, {
      strokeStyle: classId ? colourOf(classId) : "#000",
      lineWidth: Math.max(2, width * scale),
    });
    context.stroke(path);
  }
}

/**
 * Sets each pixel whose centre is within `radius` of the line from one point to the other.
 * A canvas would blend the edges, and so make up classes between two.
 * @param {Uint8Array} mask @param {Point} size @param {number[]} from @param {number[]} to @param {number} radius @param {number} value
 */
function fillCapsule(mask, [width, height], [x0, y0], [x1, y1], radius, value) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const [left, right] = [
    Math.max(0, Math.floor(Math.min(x0, x1) - radius)),
    Math.min(width, Math.max(x0, x1) + radius),
  ];
  const [top, bottom] = [
    Math.max(0, Math.floor(Math.min(y0, y1) - radius)),
    Math.min(height, Math.max(y0, y1) + radius),
  ];
  for (let y = top; y < bottom; y++) {
    for (let x = left; x < right; x++) {
      const [u, v] = [x + 0.5 - x0, y + 0.5 - y0];
      const along = Math.min(1, Math.max(0, (u * dx + v * dy) / (dx * dx + dy * dy || 1)));
      if ((u - along * dx) ** 2 + (v - along * dy) ** 2 <= radius ** 2) mask[y * width + x] = value;
    }
  }
}

/**
 * One byte per pixel: 0 where nothing is painted, and else the place of the stroke's class in `classIds`, from 1.
 * @param {Stroke[]} strokes @param {number[]} classIds @param {Point} size The mask's. @param {number} scale The mask's size over the picture's.
 */
export function rasterise(strokes, classIds, size, scale) {
  const mask = new Uint8Array(size[0] * size[1]);
  for (const { classId, width, points } of strokes) {
    const scaled = points.map((point) => point.map((value) => value * scale));
    const radius = Math.max(Math.SQRT1_2, (width * scale) / 2);
    scaled.forEach((to, place) =>
      fillCapsule(mask, size, scaled[place - 1] ?? to, to, radius, classIds.indexOf(classId) + 1),
    );
  }
  return mask;
}
