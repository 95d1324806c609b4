// The chat. It is a client of `kotto.ui.app`, over Vercel's AI stream.

import { $, address, get, go, make, newId, reconcile, request, spelled } from "./common.js";
import { question } from "./questions.js";

const STATES = { "output-available": "done", "output-error": "failed", "output-denied": "declined" };
const log = $("messages");
let chat = "", messages = [], waiting = {}, stream = null, loads = 0, frame = 0;
let isPinned = true, onChange = () => {};

const path = (route) => `chat/vercel${route}?chat=${encodeURIComponent(chat)}`;
const thread = (route = "") => path(`/${encodeURIComponent(chat)}${route}`);
const having = (status) => messages.filter((message) => message.metadata?.status === status);

export const lastRun = () => (having("running").at(-1) ?? messages.at(-1))?.metadata?.run;

export async function open(id, listener) {
  if (id === chat) return;
  [chat, messages, waiting, stream, isPinned, onChange] = [id, [], {}, null, true, listener];
  complain("");
  await load();
}

// A call may be decided elsewhere, as by `kotto decide`.
export const poll = () => !stream && (having("paused")[0] || having("running")[0]) && load();

async function load({ follows = true } = {}) {
  const own = ++loads, loaded = await (await request(thread())).json(), calls = {};
  for (const { metadata } of loaded) {
    if (metadata?.status === "paused") calls[metadata.run] = (await get("run", { id: metadata.run })).calls;
  }
  if (own !== loads || stream) return;
  [messages, waiting] = [loaded, calls];
  draw();
  if (follows && having("running")[0]) follow(() => request(thread("/stream")));
}

async function follow(connect) {
  const own = (stream = {});
  loads++;
  draw();
  let answer = null, rest = "", fault = "";
  try {
    const reader = (await connect()).body.pipeThrough(new TextDecoderStream()).getReader();
    for (let read; !(read = await reader.read()).done; ) {
      if (stream !== own) return reader.cancel();
      const lines = (rest + read.value).split("\n");
      rest = lines.pop();
      for (const line of lines.filter((each) => each.startsWith("data: {"))) {
        const chunk = JSON.parse(line.slice(6));
        if (chunk.type === "error") fault = chunk.errorText;
        answer = take(chunk, answer);
      }
      frame ||= requestAnimationFrame(draw);
    }
  } catch (error) {
    fault = error.message;
  }
  if (stream !== own) return;
  stream = null;
  await load({ follows: !fault }).catch(() => {
    if (!answer) messages = messages.filter((message) => !message.isUnsent);
    draw();
  });
  // An error that the journal has is shown with its answer.
  complain(messages.some((each) => each.id === answer?.id && each.metadata.error) ? "" : fault);
  return answer;
}

function take(chunk, answer) {
  const call = () => answer.parts.find((part) => part.toolCallId === chunk.toolCallId);
  const text = () => answer.parts.findLast((part) => part.type === "text");
  if (chunk.type === "start") {
    const started = { id: chunk.messageId, role: "assistant", metadata: chunk.messageMetadata, parts: [] };
    const at = messages.findIndex((message) => message.id === started.id);
    messages[at < 0 ? messages.length : at] = started;
    return started;
  }
  if (chunk.type === "text-start") answer.parts.push({ type: "text", text: "" });
  if (chunk.type === "text-delta") text().text += chunk.delta;
  if (chunk.providerMetadata?.kotto.withdrawn) answer.parts.splice(answer.parts.indexOf(text()), 1);
  if (chunk.type === "tool-input-available") answer.parts.push({ ...chunk, type: `tool-${chunk.toolName}` });
  if (chunk.type.startsWith("tool-output")) call().state = chunk.type.slice(5);
  return answer;
}

function draw() {
  frame = 0;
  const hint = { id: "", role: "hint" };
  const shown = messages.map((each) => ({ ...each, calls: waiting[each.metadata?.run] }));
  const hadFocus = log.contains(document.activeElement);
  reconcile(log, shown.length ? shown : [hint], (each) => each.id, render);
  if (hadFocus && !log.contains(document.activeElement)) $("text").focus();
  if (isPinned) log.scrollTop = log.scrollHeight;
  $("stop").hidden = !stream;
  $("send").disabled = Boolean(stream);
  onChange();
}

function render({ id, role, parts, metadata, calls }) {
  if (role === "hint") {
    return make("p.empty", "Say something to the agent. When you save its source, the next message uses that.");
  }
  if (role === "user") return make("div.message.user", parts[0].text);
  const { status, error, run } = metadata;
  const again = () => send(messages[messages.findIndex((each) => each.id === id) - 1]);
  const ended = status === "failed" || status === "cancelled";
  return make("div.message.assistant",
    parts.map((part) => (part.type === "text" ? make("p", part.text) : part.toolCallId && renderCall(part, status))),
    status === "running" && make("p.working", "Working"),
    status === "paused" && (calls ?? []).map((call) => question(run, call, () => load())),
    error && make("p.error", error.message),
    make("div.footer",
      status === "cancelled" && make("span", "Stopped"),
      ended && make("button.link", { onclick: again }, "Try again"),
      make("a", { href: address({ run }) }, "Timeline")));
}

function renderCall({ type, input, state }, status) {
  const given = Object.entries(input).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  const call = spelled(`${type.slice(5)}(${given.join(", ")})`.slice(0, 200));
  return make("code.call", { "data-status": STATES[state] ?? status }, make("span.dot"), call);
}

function complain(text) {
  Object.assign($("unsent"), { textContent: text, hidden: !text });
}

function send(message) {
  complain("");
  go({ run: "" }, { replace: true });
  isPinned = true;
  return follow(() => request(path(""), { body: { id: chat, messages: [message] } }));
}

$("composer").onsubmit = async (event) => {
  event.preventDefault();
  const text = $("text").value, sentIn = chat;
  if (stream || !text.trim()) return;
  $("text").value = "";
  messages.push({ id: newId(), role: "user", parts: [{ type: "text", text }], isUnsent: true });
  if (!(await send(messages.at(-1))) && chat === sentIn) $("text").value ||= text;
};
$("text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("composer").requestSubmit();
};
$("stop").onclick = () => {
  $("text").focus();
  request(thread(), { method: "DELETE" }).catch((error) => complain(error.message));
};
$("new-chat").onclick = () => {
  go({ chat: newId(), run: "" });
  $("text").focus();
};
log.onscroll = () => (isPinned = log.scrollHeight - log.scrollTop - log.clientHeight < 40);
