// The picture with its tools.

import { fill, h, newId } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { sentence } from "../ui/text.js";
import { listenToKeys, listenToPointers, ZOOM_STEP } from "./gestures.js";
import { isBrush, Sketch } from "./sketch.js";
import { Viewer } from "./viewer.js";

const TOOLS = {
  polygon: "Click each corner, then the first again to close. Drag to move; scroll or pinch to zoom.",
  lasso: "Drag around a region.",
  box: "Drag from one corner to the opposite one.",
  brush: "Drag to paint. Scroll or pinch to zoom; the middle button or two fingers move.",
  eraser: "Drag over strokes to remove them.",
  move: "Drag to move; scroll or pinch to zoom.",
};
const KEYS =
  "Arrows aim (Shift is faster), Space marks a point, Enter closes, Backspace undoes, Esc clears, + and − zoom.";

export function createStage() {
  const [hint, keys, zoom] = [h("span.pointer-hint"), h("span.key-hint", { id: newId() }, KEYS), h("span.zoom")];
  const attributes = { tabindex: 0, role: "application", "aria-label": "Picture", "aria-describedby": keys.id };
  const viewer = new Viewer(h("div.stage", attributes));
  const sketch = new Sketch(viewer);
  const choose = (tool) => {
    sketch.tool = viewer.element.dataset.tool = tool;
    // An open polygon waits while the picture is moved.
    if (sketch.draft && !(sketch.openPolygon && ["polygon", "move"].includes(tool))) sketch.abandon();
    sketch.paint();
    fill(hint, TOOLS[tool]);
    for (const [name, button] of buttons) button.ariaPressed = String(name === tool);
  };
  const buttons = Object.keys(TOOLS).map((tool) => {
    const title = `${sentence(tool)} (${tool[0].toUpperCase()})`;
    const onclick = () => choose(tool);
    return [tool, h("button", { title, "aria-label": sentence(tool), onclick }, icon(tool), h("span", sentence(tool)))];
  });
  const control = (symbol, title, onclick) => h("button.quiet", { title, "aria-label": title, onclick }, icon(symbol));
  const toolbar = h(
    "div.toolbar",
    h(
      "div.switch",
      { role: "group", "aria-label": "Tool" },
      buttons.map(([, button]) => button),
    ),
    h(
      "div.zooming",
      control("minus", "Zoom out", () => viewer.zoom(1 / ZOOM_STEP)),
      zoom,
      control("plus", "Zoom in", () => viewer.zoom(ZOOM_STEP)),
      control("fit", "Fit the picture", () => viewer.fit()),
    ),
  );
  /** Offers either the brush and eraser, or the tools that draw a shape. */
  const setPainting = (painting) => {
    sketch.painting = painting;
    for (const [tool, button] of buttons) button.hidden = tool !== "move" && isBrush(tool) !== painting;
    choose(isBrush(sketch.tool) === painting && sketch.tool !== "move" ? sketch.tool : painting ? "brush" : "polygon");
  };
  const chooseByKey = (letter) => buttons.find(([tool, button]) => tool[0] === letter && !button.hidden)?.[1].click();
  setPainting(false);
  viewer.addEventListener("change", () => fill(zoom, `${Math.round(viewer.scale * 100)}%`));
  listenToPointers(sketch);
  listenToKeys(sketch, Object.fromEntries(Object.keys(TOOLS).map((tool) => [tool[0], () => chooseByKey(tool[0])])));
  return {
    viewer,
    sketch,
    choose,
    setPainting,
    element: h("div.easel", toolbar, viewer.element, h("p.hints", hint, keys)),
  };
}
