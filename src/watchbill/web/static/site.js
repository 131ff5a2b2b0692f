// What every page can do, asked for by attributes: see templates/parts.html.

import { offerChips } from "./chips.js";
import { every, parsed, patch, postJson, request, thisPageAgain, toast } from "./server.js";

const all = (selector) => [...document.querySelectorAll(selector)];

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element && !event.defaultPrevented) handle(element, event);
  });
}

async function refresh() {
  const fresh = await thisPageAgain();
  for (const region of all("[data-live], [data-patched]")) {
    const next = fresh.getElementById(region.id);
    if (next) patch(region, next);
    else location.reload();
  }
}

let isUnsaved = false;
on("input", "form[data-done]", () => (isUnsaved = true));
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());

function goOn(then, note) {
  isUnsaved = false;
  if (note) sessionStorage.note = note;
  if (then && then !== location.pathname + location.search) location.assign(then);
  else location.reload();
}

async function download(response) {
  const name = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(await response.blob()), download: name }).click();
}

async function whileDisabled(button, work, complain) {
  button.disabled = true;
  await work().catch((error) => complain(error.message));
  button.disabled = false;
}

/** A refusal names the field at fault, which may be in a closed group. */
function pointAtFault(form, text) {
  const field = [...form.elements].find(({ name }) => name && text.includes(`: ${name}: `));
  field?.closest("details")?.setAttribute("open", "");
  field?.setAttribute("aria-invalid", true);
  field?.focus();
}

on("input", "[aria-invalid]", (field) => field.removeAttribute("aria-invalid"));

on("submit", "form[method=post]", (form, event) => {
  event.preventDefault();
  const alert = form.querySelector("[role=alert]");
  const send = async () => {
    alert?.replaceChildren();
    const response = await request(form.getAttribute("action") ?? location.href, { method: "POST", body: new FormData(form) });
    if (response.headers.has("Content-Disposition")) return download(response).then(() => toast(form.dataset.done));
    goOn((await response.json()).then, form.dataset.done);
  };
  whileDisabled(form.querySelector("button:not([type])"), send, (text) => {
    if (alert) alert.append(text);
    else toast(text);
    pointAtFault(form, text);
  });
});

on("click", "button[data-url]", (button) => {
  const { url, method, body, confirm: question, into, then } = button.dataset;
  const send = async () => {
    const response = await postJson(url, body, method);
    if (into) return document.getElementById(into).replaceChildren(parsed(await response.text()));
    const next = then ?? (await response.json()).then;
    if (next !== undefined) goOn(next);
    else await refresh();
  };
  if (!question || confirm(question)) whileDisabled(button, send, toast);
});

on("click", "[data-copy]", (button) => {
  if (!navigator.clipboard) return toast("A browser copies only on localhost or over HTTPS.");
  navigator.clipboard.writeText(button.dataset.copy).then(() => toast("Copied."), (error) => toast(error.message));
});

on("change", "[data-filters] :is(select, [type=checkbox])", (control) => {
  sessionStorage.filter = control.name; // An arrow key changes a list, and the next must find it still in focus.
  control.form.requestSubmit();
});
document.querySelector("[data-filters]")?.elements[sessionStorage.filter]?.focus();
sessionStorage.removeItem("filter");

on("keydown", "textarea[data-sends]", (area, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  area.form.requestSubmit();
});

on("keydown", "body", (body, event) => {
  const page = event.altKey && all(".rail nav a")[Number(event.code.replace("Digit", "")) - 1];
  const search = event.key === "/" && document.querySelector("[type=search]");
  if (event.target.matches("input, textarea, select") || !(page || search)) return;
  event.preventDefault();
  if (page) page.click();
  else search.focus();
});

on("click", "#theme", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  document.cookie = `theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});

all("[data-chips]").forEach(offerChips);

for (const box of all("[data-later]")) {
  const load = async () => patch(box, parsed(await (await request(box.dataset.later)).text()));
  load()
    .catch((error) => (box.firstElementChild.textContent = error.message))
    .finally(() => (box.ariaBusy = false));
  if (Number(box.dataset.again)) every(box.dataset.again, load);
}

const pace = Math.min(...all("[data-live]").map((region) => region.dataset.live));
if (pace < Infinity) every(pace, refresh);

// On a phone these rows scroll sideways.
for (const current of all("nav [aria-current]")) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3;

if (sessionStorage.note) toast(sessionStorage.note);
sessionStorage.removeItem("note");
