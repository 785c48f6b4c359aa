// Numbers, times and names as they are shown.

export const count = (amount, one, many = `${one}s`) => `${amount.toLocaleString("en")} ${amount === 1 ? one : many}`;
export const classCount = (classes) => count(classes.length, "class", "classes");
export const percent = (share) => `${(share * 100).toFixed(share > 0.995 || share < 0.0005 ? 0 : 1)}%`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const sentence = (name) => name[0].toUpperCase() + name.slice(1).replace(/[_-]/g, " ");
export const lastPart = (path) => path.split("/").pop();
export const stemOf = (path) => lastPart(path).replace(/\.\w+$/, "");

/** A name for a database or model, made of the words in `source`. */
export function unusedName(source, taken) {
  const words = source.normalize("NFC").match(/[\p{L}\p{N}_]+/gu);
  const stem = words?.join("-").slice(0, 90) ?? "textures";
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}-${number}`;
  return name;
}
