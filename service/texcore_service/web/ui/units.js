// @ts-check
// Lengths and areas, in the unit that suits them.

/** @type {[string, number][]} */
const UNITS = [
  ["km", 1e3],
  ["m", 1],
  ["mm", 1e-3],
  ["µm", 1e-6],
  ["nm", 1e-9],
];

/** @param {number} amount @param {1 | 2} power */
function written(amount, power) {
  const [unit, metres] = UNITS.find(([, size]) => amount / size ** power > 0.9995) ?? UNITS[UNITS.length - 1];
  const figure = (amount / metres ** power).toLocaleString("en", { maximumSignificantDigits: 3 });
  return `${figure} ${unit}${power === 2 ? "²" : ""}`;
}

export const length = (/** @type {number} */ metres) => written(metres, 1);
export const area = (/** @type {number} */ squareMetres) => written(squareMetres, 2);
