// Chips put a name in a list that is typed with commas, or take it out. A list in YAML is left to be typed.

const MOST = 40;

export function offerChips(box) {
  const input = document.getElementById(box.dataset.chips);
  const chips = [...box.children];
  const names = () => input.value.split(",").map((name) => name.trim()).filter(Boolean);

  /** The last name, if it is only part of a chip's. It narrows the chips, and a chosen one completes it. */
  function begun() {
    const last = input.value.split(",").at(-1).trim();
    const fitting = chips.filter((chip) => chip.textContent.includes(last));
    return fitting.length && fitting.every((chip) => chip.textContent !== last) ? last : "";
  }

  function mark() {
    const [chosen, part] = [names(), begun()];
    const offered = chips.filter((chip) => chip.textContent.includes(part)).slice(0, MOST);
    box.hidden = input.value.startsWith("[");
    for (const chip of chips) {
      chip.ariaPressed = chosen.includes(chip.textContent);
      chip.hidden = !chosen.includes(chip.textContent) && !offered.includes(chip);
    }
  }

  box.addEventListener("click", ({ target }) => {
    if (target === box) return;
    const [name, part] = [target.textContent, begun()];
    const others = names().filter((other) => other !== name && other !== part);
    input.value = (target.ariaPressed === "true" ? others : [...others, name]).join(", ");
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
  input.addEventListener("input", mark);
  mark();
}
