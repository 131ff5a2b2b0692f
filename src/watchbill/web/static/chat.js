// Sends messages, and shows a turn as the server renders it.

import { attachments } from "./attachments.js";
import { completeMentions } from "./mentions.js";
import { every, parsed, patch, postJson, request, thisPageAgain } from "./server.js";

const [form, scroller, log, tail] = ["composer", "scroller", "log", "tail"].map((id) => document.getElementById(id));
const alert = form.querySelector("[role=alert]");
const attached = attachments(form, (text) => alert.replaceChildren(text));
const BROKE = "The connection to the server broke.";
let turns = 0;
let busy = false;

function keepingToEnd(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

async function* frames(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** Gives whether a turn is playing. A page that was fetched before the latest message was sent is dropped. */
async function refresh() {
  const asked = turns;
  const fresh = await thisPageAgain();
  if (alert.textContent === BROKE) alert.replaceChildren();
  if (asked !== turns) return false;
  keepingToEnd(() => {
    for (const id of ["log", "channels", "room-head"]) patch(document.getElementById(id), fresh.getElementById(id));
  });
  document.title = fresh.title;
  return "playing" in fresh.getElementById("log").dataset;
}

const follow = () => request(`/channels/${form.channel.value}/turn`);

async function play(begin) {
  setBusy(true);
  try {
    for (let response = await begin(); response; response = (await refresh()) && (await follow())) {
      if (response.status === 204) continue;
      for await (const frame of frames(response)) {
        keepingToEnd(() => {
          if (frame.log) patch(log, parsed(frame.log));
          patch(tail, parsed(frame.tail));
        });
      }
      tail.querySelector(".answer")?.remove();
    }
  } catch (error) {
    alert.replaceChildren(error instanceof TypeError ? BROKE : error.message);
  }
  setBusy(false);
}

function setBusy(now) {
  busy = form.send.hidden = scroller.ariaBusy = now;
  form.stop.hidden = !now;
}

/** What was typed and attached goes only once the server has taken it. */
async function send() {
  const [body, text] = [new FormData(form), form.message.value];
  for (const file of attached.files()) body.append("files", file);
  turns += 1;
  alert.replaceChildren();
  tail.replaceChildren();
  const response = await request(form.getAttribute("action"), { method: "POST", body });
  form.message.value = form.message.value.replace(text, "");
  attached.clear();
  form.channel.value = response.headers.get("X-Channel");
  history.replaceState(null, "", `/channels/${form.channel.value}`);
  await refresh();
  scroller.scrollTop = scroller.scrollHeight;
  return response;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!busy && (form.message.value.trim() || attached.files().length)) play(send);
});
form.stop.addEventListener("click", () => {
  form.message.focus();
  postJson("/chat/cancel", JSON.stringify({ channel_id: form.channel.value })).catch((error) => alert.replaceChildren(error.message));
});
completeMentions(form.message, () => form.bot.value);

// Verdicts come after their turn, and tasks, heartbeats and other clients speak here too.
every(3, async () => {
  if (form.channel.value && !busy && (await refresh()) && !busy && !form.hidden) play(follow);
});
scroller.scrollTop = scroller.scrollHeight;
if ("playing" in log.dataset) play(follow);
