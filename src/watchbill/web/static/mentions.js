// Completing `@skill:`, `@tool:` and `@bot:` in a message.

import { request } from "./server.js";

const MOST = 8;

export function completeMentions(area, botId) {
  const list = document.getElementById("mentions");
  const known = new Map();
  const begun = () => area.value.slice(0, area.selectionStart).match(/(?<![\w<@])@([\w./:-]*)$/)?.[1];
  const selected = () => list.querySelector("[aria-selected=true]");

  function select(option) {
    for (const other of list.children) other.ariaSelected = other === option;
    list.hidden = !option;
    if (option) area.setAttribute("aria-activedescendant", option.id);
    else area.removeAttribute("aria-activedescendant");
  }

  function option([name, about], index) {
    const item = Object.assign(document.createElement("li"), { id: `mention-${index}`, role: "option" });
    item.dataset.name = name;
    item.append(`@${name}`, Object.assign(document.createElement("small"), { textContent: about }));
    return item;
  }

  async function offer() {
    if (begun() === undefined) return select(null);
    const bot = botId();
    if (!known.has(bot)) known.set(bot, request(`/mentions?${new URLSearchParams({ bot })}`).then((reply) => reply.json(), () => []));
    const names = await known.get(bot);
    if (!names.length) known.delete(bot);
    const typed = begun()?.toLowerCase();
    const fitting = names.filter(([name]) => typed !== undefined && name.toLowerCase().includes(typed));
    list.replaceChildren(...fitting.slice(0, MOST).map(option));
    select(list.firstElementChild);
  }

  function accept(chosen) {
    const typed = begun();
    if (typed !== undefined) area.setRangeText(`${chosen.dataset.name} `, area.selectionStart - typed.length, area.selectionStart, "end");
    select(null);
  }

  const keys = {
    ArrowDown: () => select(selected().nextElementSibling ?? list.firstElementChild),
    ArrowUp: () => select(selected().previousElementSibling ?? list.lastElementChild),
    Enter: () => accept(selected()),
    Tab: () => accept(selected()),
    Escape: () => select(null),
  };

  area.addEventListener("input", offer);
  area.addEventListener("blur", () => select(null));
  area.addEventListener("keydown", (event) => {
    if (list.hidden || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  });
  list.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    if (event.target !== list) accept(event.target.closest("li"));
  });
}
