// Numbers, times and names as they are shown.

export const count = (amount, one, many = `${one}s`) => `${amount.toLocaleString("en")} ${amount === 1 ? one : many}`;
export const classCount = (classes) => count(classes.length, "class", "classes");
export const percent = (share) => `${(share * 100).toFixed(share > 0.995 || share < 0.0005 ? 0 : 1)}%`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const sentence = (name) => name[0].toUpperCase() + name.slice(1).replace(/[_-]/g, " ");
export const lastPart = (path) => path.split("/").pop();
