// Shows what the address names, and keeps it current.

import * as chat from "./chat.js";
import { $, address, get, go, newId, place } from "./common.js";
import * as inspector from "./inspector.js";
import * as runs from "./runs.js";

const EVERY = 1000;
let status = null;

const view = () => (status.file && place().view !== "runs" ? "chat" : "runs");
const inspected = () => place().run ?? (view() === "chat" ? chat.lastRun() : "") ?? "";

function report(problem) {
  if ($("problem").textContent !== problem) $("problem").textContent = problem;
  $("problem").hidden = !problem;
}

// The chat changes with each piece of text, and the timeline need not be read that often.
let followed = "";
function followChat() {
  const now = `${inspected()} ${$("stop").hidden}`;
  if (now !== followed) inspector.show(inspected(), status);
  followed = now;
}

async function show() {
  if (view() === "chat" && !place().chat) return go({ chat: newId() }, { replace: true });
  Object.assign(document.body.dataset, { view: view(), opened: Boolean(place().run) });
  for (const name of ["chat", "runs"]) {
    $(`to-${name}`).href = address({ view: name, run: "" });
    $(`to-${name}`).ariaCurrent = view() === name ? "page" : null;
  }
  const side = view() === "runs" ? runs.refresh() : chat.open(place().chat, followChat).then(chat.poll);
  await Promise.all([side, inspector.show(inspected(), status)]);
}

async function checkSource() {
  const before = status;
  status = await get("status");
  if (before && before.version === status.version) return;
  const state = status.error ? "has an error" : before && `reloaded at ${new Date().toLocaleTimeString()}`;
  $("source").textContent = [status.file ?? status.journal, status.file && state].filter(Boolean).join(" ");
  Object.assign($("source"), { title: `Journal: ${status.journal}` });
  $("source").dataset.status = status.error ? "failed" : "done";
  $("to-chat").hidden = !status.file;
  document.title = `${status.file ?? "Runs"} · kotto`;
}

async function update() {
  try {
    await checkSource();
    await show();
    report(status.error ?? "");
  } catch (fault) {
    report(fault.message);
  }
}

onhashchange = async () => {
  await update();
  // In a narrow window, what had the focus may have been hidden.
  if (document.activeElement !== document.body && document.activeElement.checkVisibility()) return;
  [$("text"), $("run-list"), $("timeline")].find((each) => each.checkVisibility())?.focus();
};

await update();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, EVERY));
  if (!document.hidden) await update();
}
