// @ts-check
// Keeping the keyboard's place when the focused element is drawn again, or goes with a dialog.

/** @type {HTMLElement | null} */
let last = null;

/** @param {HTMLElement} element */
function nameOf(element) {
  const labels = /** @type {HTMLInputElement} */ (element).labels;
  return element.ariaLabel ?? (labels?.[0] ?? element).textContent;
}

/** From now on, a lost focus goes to the element's namesake in `main`, or else to `main`. @param {HTMLElement} main */
export function keepFocusIn(main) {
  main.addEventListener("focusin", ({ target }) => {
    if (target !== main) last = /** @type {HTMLElement} */ (target);
  });
  main.addEventListener("pointerdown", () => (last = null));
  const restore = () => {
    const lost = last;
    if (!lost || document.querySelector("dialog[open]")) return;
    if (document.activeElement !== document.body && (lost.isConnected || document.activeElement !== main)) return;
    const candidates = /** @type {HTMLElement[]} */ ([...main.getElementsByTagName(lost.tagName)]);
    const heir = lost.isConnected ? lost : candidates.find((one) => nameOf(one) === nameOf(lost));
    (heir?.checkVisibility() ? heir : main).focus({ preventScroll: true });
  };
  new MutationObserver((records) => {
    const gone = records.flatMap((record) => [...record.removedNodes]);
    if (!last?.isConnected || gone.some((node) => node instanceof HTMLDialogElement)) restore();
  }).observe(document.body, { childList: true, subtree: true });
}
