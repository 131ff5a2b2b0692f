// Talking to the server, and bringing a page up to date with what it says.

const NOT_ANSWERING = "The server is not answering. Start it again.";

/** The response, unless it is a refusal: that is thrown, in the server's words. */
export async function request(url, { headers, ...options } = {}) {
  const response = await fetch(url, { ...options, headers: { "X-Requested-With": "fetch", ...headers } }).catch(() => {
    throw new TypeError(NOT_ANSWERING); // The same class as when a stream is cut.
  });
  if (response.ok && !response.headers.has("X-Problem")) return response;
  if (response.status === 401) throw new Error("You are not logged in. Open the link that watchbill printed.");
  const { detail } = await response.json().catch(() => ({ detail: `The server failed (${response.status}).` }));
  throw new Error(typeof detail === "string" ? detail : detail.map(({ msg }) => msg).join(" "));
}

export function postJson(url, body, method = "POST") {
  return request(url, { method, body, headers: { "Content-Type": "application/json" } });
}

export function parsed(html) {
  return Object.assign(document.createElement("template"), { innerHTML: html }).content;
}

export async function thisPageAgain() {
  return new DOMParser().parseFromString(await (await request(location.href)).text(), "text/html");
}

/**
 * Make `old`'s children like `fresh`'s. What has not changed is left alone, with its focus, scroll and selection.
 * A region with an id holds only elements, so the space between them is not compared.
 */
export function patch(old, fresh) {
  const [were, wanted] = [old, fresh].map((parent) => [...(old.id ? parent.children : parent.childNodes)]);
  wanted.forEach((node, index) => {
    const was = were[index];
    if (was?.nodeName === "DETAILS" && node.nodeName === "DETAILS") node.open = was.open;
    if (!was) old.append(node);
    else if (was.isEqualNode(node)) return;
    else if (was.childNodes.length && was.cloneNode().isEqualNode(node.cloneNode())) patch(was, node);
    else was.replaceWith(node);
  });
  for (const node of were.slice(wanted.length)) node.remove();
}

/** Every so many seconds while the page is in sight. After a failure the page says so, until a round works again. */
export async function every(seconds, work) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (document.hidden) continue;
    const trouble = await work().then(() => "", (error) => `This page is out of date. ${error.message}`);
    const box = document.getElementById("outdated");
    if (box.textContent !== trouble) box.textContent = trouble;
  }
}

let toastTimer;

export function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 2500 + 50 * text.length);
}
