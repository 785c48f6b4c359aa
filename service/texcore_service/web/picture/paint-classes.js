// @ts-check
// The classes that are painted: choosing, naming, adding and removing them.

import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { percent } from "../ui/text.js";
import { action, deleteButton } from "../ui/widgets.js";
import { colourOf } from "./strokes.js";

/** @import { PaintClass, Work } from "./work.js" */

/** In a mask, 255 marks pixels to ignore. */
const MAX_CLASSES = 254;

/** Sends `change` when the classes or their strokes change, and `choose` when another is chosen. */
export class ClassList extends EventTarget {
  #list = h("ul.paint-classes", { "aria-label": "Classes to paint" });
  /** @type {HTMLElement} */
  element = h(
    "div",
    this.#list,
    action([icon("plus"), "Add a class"], () => this.#addAndName(), "quiet"),
  );
  chosenId = 1;
  /** @type {Pick<Work, "classes" | "strokes">} */
  #work = { classes: [], strokes: [] };

  /** @param {Work} work */
  show(work) {
    this.#work = work;
    while (work.classes.length < 2) this.add();
    this.choose(work.classes[0].id);
  }

  /** @param {string} [name] */
  add(name) {
    const { classes } = this.#work;
    if (classes.length >= MAX_CLASSES) throw new Error(`At most ${MAX_CLASSES} classes can be painted.`);
    const id = Math.max(0, ...classes.map((one) => one.id)) + 1;
    for (let number = id; !name || classes.some((one) => one.name === name); number++) name = `Class ${number}`;
    classes.push({ id, name });
    return id;
  }

  /** Lists these classes, in place of any that have no strokes. @param {string[]} names */
  adopt(names) {
    const work = this.#work;
    work.classes = work.classes.filter(({ id }) => work.strokes.some(({ classId }) => classId === id));
    for (const name of names) if (!work.classes.some((one) => one.name === name)) this.add(name);
    this.choose(work.classes[0].id);
  }

  /** @param {number | undefined} id */
  choose(id) {
    if (!id) return;
    this.chosenId = id;
    const shares = [...this.#list.querySelectorAll(".figure")];
    fill(
      this.#list,
      this.#work.classes.map((entry, place) => this.#row(entry, place, shares[place]?.textContent)),
    );
    this.dispatchEvent(new Event("choose"));
  }

  /** @param {import("../replies.d.ts").ClassArea[]} areas */
  showShares(areas) {
    this.#work.classes.forEach(({ name }, place) => {
      const found = areas.find(({ label }) => label === name);
      fill(this.#list.children[place].querySelector(".figure"), found && percent(found.fraction));
    });
  }

  #addAndName() {
    this.choose(this.add());
    this.#list.lastChild.querySelector(".name").select();
    this.dispatchEvent(new Event("change"));
  }

  /** @param {PaintClass} entry @param {number} place @param {string | undefined} share */
  #row(entry, place, share) {
    const work = this.#work;
    const pick = () => {
      [radio.checked, this.chosenId] = [true, entry.id];
      this.dispatchEvent(new Event("choose"));
    };
    const rename = () => {
      const wanted = name.value.trim().normalize();
      const taken = work.classes.some((other) => other !== entry && other.name === wanted);
      name.setCustomValidity(!wanted ? "A class needs a name." : taken ? "Another class has this name." : "");
      if (name.reportValidity()) entry.name = wanted;
      name.value = entry.name;
      this.dispatchEvent(new Event("change"));
    };
    const remove = async () => {
      work.classes = work.classes.filter((other) => other !== entry);
      work.strokes = work.strokes.filter(({ classId }) => classId !== entry.id);
    };
    const afterRemoval = () => {
      this.choose(work.classes[0]?.id ?? this.add());
      this.dispatchEvent(new Event("change"));
    };
    const number = place + 1;
    const attributes = { type: "radio", name: "paint-class", checked: entry.id === this.chosenId, onchange: pick };
    const radio = h("input.swatch", {
      ...attributes,
      "aria-label": `Paint class ${number}`,
      style: `color:${colourOf(entry.id)}`,
    });
    const name = h("input.name", {
      value: entry.name,
      "aria-label": `Name of class ${number}`,
      onfocus: pick,
      onchange: rename,
    });
    const button = deleteButton("this class", "Its strokes are deleted too.", remove, afterRemoval);
    Object.assign(fill(button, icon("cross")), { ariaLabel: `Delete class ${number}`, title: "Delete" });
    return h("li", radio, name, h("span.figure", share), button);
  }
}
