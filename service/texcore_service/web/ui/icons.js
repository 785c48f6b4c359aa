// Line icons on a grid of 24.

import { svg } from "./dom.js";

const PATHS = {
  polygon: "M4 9l8-5 8 4-2 11-11 1z",
  lasso: "M7 15c-2-1-4-3-4-5 0-3 4-6 9-6s9 2 9 6-4 6-9 6c-2 0-4 0-5-1zm0 0c-2 2 3 3 0 6",
  box: "M4 5h16v14H4z",
  move: "M12 3v18M3 12h18M9 6l3-3 3 3M9 18l3 3 3-3M6 9l-3 3 3 3M18 9l3 3-3 3",
  brush: "M20 4c-4 1-9 6-10 9l2 2c3-1 7-7 8-11zM9 15c-3-1-3 4-6 4 3 2 8 1 7-3",
  eraser: "M9 20l-5-5L14 5l7 7-8 8zM8 11l7 7M13 20h7",
  undo: "M8 5L4 9l4 4M4 9h10a5 5 0 010 10h-3",
  redo: "M16 5l4 4-4 4M20 9H10a5 5 0 000 10h3",
  search: "M4 10a6 6 0 1012 0 6 6 0 10-12 0M15 15l5 5",
  defect: "M12 4l9 16H3zM12 10v4M12 17h.01",
  edit: "M4 20l1-5L16 4l4 4L9 19z",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  cross: "M6 6l12 12M18 6L6 18",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  picture: "M3 5h18v14H3zM3 16l5-5 5 5 3-3 5 5M16 9h.01",
  model: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5",
  chart: "M4 4v16h16M9 16v-5M14 16V7M19 16v-3",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
