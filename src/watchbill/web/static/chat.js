// Shows a turn's events as plain text while it plays, then takes the server's rendering of it.

const form = document.getElementById("composer");
const scroller = document.getElementById("scroller");
const log = () => document.getElementById("log");
const megabytes = (bytes) => `${Math.round(bytes / 1e6).toLocaleString()} MB`;

function add(kind, text = "") {
  log().querySelector(".empty")?.remove();
  return log().appendChild(Object.assign(document.createElement("div"), { className: kind, textContent: text }));
}

function continuing(kind) {
  return log().lastElementChild?.className === kind ? log().lastElementChild : add(kind);
}

function showPull({ message, done, total }) {
  if (!total) return add("note", message);
  const bar = Object.assign(document.createElement("progress"), { value: done, max: total });
  continuing("note pull").replaceChildren(`${message}: ${megabytes(done)} of ${megabytes(total)}`, bar);
}

const shown = {
  text_delta: ({ delta }) => continuing("answer live").append(delta),
  thinking: ({ delta }) => continuing("note thinking").append(delta),
  tool_start: ({ tool, args }) => add("tool", `${tool} ${args.slice(0, 200)}`),
  model_pull: showPull,
  queued: () => add("note", "Waiting for an earlier turn of this channel."),
  warning: ({ message }) => add("note", message),
  llm_retry({ message }) {
    log().querySelector(".live:last-child")?.remove();
    add("note", `Trying again. ${message}`);
  },
};

async function request(path, body) {
  const headers = { "Content-Type": "application/json", Accept: "application/x-ndjson, */*" };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  if (response.ok) return response;
  const { detail } = await response.json();
  throw new Error(typeof detail === "string" ? detail : JSON.stringify(detail));
}

async function showEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
    for (const event of lines.map((line) => JSON.parse(line))) shown[event.type]?.(event);
    if (atEnd) scrollToEnd();
  }
}

async function refresh() {
  const html = await (await request(`/channels/${log().dataset.channel}`)).text();
  const fresh = new DOMParser().parseFromString(html, "text/html");
  for (const id of ["log", "channels"]) document.getElementById(id).replaceWith(fresh.getElementById(id));
  document.title = fresh.title;
}

const follow = () => request(`/api/v1/channels/${log().dataset.channel}/stream`);

async function send(message) {
  const bot_id = form.bot.value;
  try {
    if (!log().dataset.channel) {
      const channel = await (await request("/api/v1/channels", { bot_id, name: message.slice(0, 60) })).json();
      log().dataset.channel = channel.id;
      history.replaceState(null, "", `/channels/${channel.id}`);
    }
    return await request("/chat/stream", { message, bot_id, channel_id: log().dataset.channel });
  } catch (error) {
    form.message.value ||= message;
    throw error;
  }
}

async function play(stream) {
  setBusy(true);
  try {
    for (; stream; stream = "playing" in log().dataset && follow()) {
      const response = await stream;
      if (response.status === 200) await showEvents(response);
      await refresh();
    }
  } catch (error) {
    add("error", error instanceof TypeError ? "The server is not answering. Start it with watchbill up, and reload." : error.message);
  }
  setBusy(false);
}

function setBusy(busy) {
  form.send.hidden = busy;
  form.stop.hidden = !busy;
  scroller.ariaBusy = busy;
  scrollToEnd();
}

function scrollToEnd() {
  scroller.scrollTop = scroller.scrollHeight;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const message = form.message.value;
  if (form.send.hidden || !message.trim()) return;
  form.message.value = "";
  add("said", message);
  play(send(message));
});
form.message.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
form.stop.addEventListener("click", () => request("/chat/cancel", { channel_id: log().dataset.channel }));

scrollToEnd();
if ("playing" in log().dataset) play(follow());
