// One run: its totals, its waiting calls, its timeline, and the step that is selected there.

import {
  $, address, badge, code, count, duration, get, latestOnly, listbox, make, moment, plural, post,
  reconcile, spelled,
} from "./common.js";
import { question } from "./questions.js";

const TURN_TABS = { changes: "What changed", request: "What the model read", reply: "Reply" };
const beginRun = latestOnly(), beginStep = latestOnly();
const mark = listbox($("timeline"), (key) => select(key));
let id = "", run = null, chosen = "", shown = "", tab = "changes", server = {};

export async function show(wanted, status) {
  server = status;
  if (wanted !== id) {
    [id, run, chosen, shown] = [wanted, null, "", ""];
    $("outcome").replaceChildren();
  }
  await refresh();
}

async function refresh() {
  const isLatest = beginRun();
  const found = id && (await get("run", { id, known: run?.version ?? "" }).catch((fault) => ({ fault })));
  if (!isLatest() || (found && !found.fault && !found.version)) return;
  const isNew = !run;
  run = found?.version ? found : null;
  $("run").hidden = !run;
  $("no-run").hidden = Boolean(run);
  $("no-run").replaceChildren(...(found?.fault
    ? [found.fault.message, " ", make("a", { href: address({ run: "" }) }, "Back")]
    : ["A run's timeline is shown here."]));
  if (run) draw(isNew);
}

function draw(isNew) {
  const { rows, calls, version, ...head } = run;
  reconcile($("run-head"), [{ ...head, back: address({ run: "" }) }], () => "", renderHead);
  reconcile($("waiting"), calls.map((call) => ({ ...call, run: id })), (call) => call.id,
    (call) => question(id, call, decided));
  $("timeline").style.setProperty("--seconds", run.seconds || 1);
  reconcile($("timeline"), rows, (row) => row.key, renderRow);
  // Until a step is chosen, the one that matters most is shown: the error, or the last turn.
  const failure = run.error && rows.findLast((row) => row.kind === "note");
  const key = chosen || (failure || rows.findLast((row) => row.kind === "turn") || rows[0])?.key;
  const selected = mark(key);
  if (isNew || !chosen) selected?.scrollIntoView({ block: "nearest" });
  drawStep(key);
}

function renderHead({ agent, status, owner, chat, started, usage, seconds, error, back }) {
  const cached = usage.cached ? ` (${count(usage.cached)} cached)` : "";
  const facts = [
    plural(usage.turns, "turn"), `${count(usage.input)} tokens in${cached}, ${count(usage.output)} out`,
    usage.cost, duration(seconds), moment(started),
  ];
  const isOwn = server.file && owner === server.owner;
  return make("div",
    make("div.line",
      make("a.back", { href: back }, "← Back"), make("h2", agent || "Run"), badge(status), make("span.grow"),
      isOwn && make("a.open-chat", { href: address({ view: "chat", chat, run: "" }) }, "Open chat"),
      status === "done" && server.file && make("button", { onclick: saveCase }, "Save as eval case")),
    make("p.facts", facts.filter(Boolean).join(" · ")),
    make("p.facts", make("code", id), owner && !isOwn && ` · owner ${owner}`, chat && !isOwn && ` · chat ${chat}`),
    error && make("p.error", error));
}

function renderRow({ kind, depth, title, preview, status, start, seconds, usage }) {
  const row = make(`div.step.${kind}`, { role: "option", "data-status": status },
    make("span.name", make("span.dot", { title: status }), make("b", spelled(title)), " ",
      !["done", "", "running"].includes(status) && kind === "call" && badge(status), " ", preview),
    make("span.number.tokens", usage?.turns ? `${count(usage.input)} → ${count(usage.output)}` : ""),
    make("span.number.cost", usage?.cost),
    make("span.number", seconds === null ? "" : duration(seconds)),
    make("span.track", make("span.bar")));
  for (const [name, value] of Object.entries({ depth, start, length: seconds ?? 0 })) {
    row.style.setProperty(`--${name}`, value);
  }
  return row;
}

function select(key) {
  mark((chosen = key));
  drawStep(key);
}

async function drawStep(key) {
  const row = run.rows.find((each) => each.key === key), isTurn = row?.kind === "turn";
  const wanted = JSON.stringify([id, row, isTurn && tab]);
  if (wanted === shown) return;
  const isLatest = beginStep();
  shown = wanted;
  drawTabs(row, isTurn);
  const made = isTurn && tab !== "reply" ? renderRequest(key.split(" ")[1], tab === "request") : renderDetails(key);
  const content = await made.catch((fault) => make("p.error", fault.message));
  if (!isLatest()) return;
  $("detail").replaceChildren(content);
  $("detail").scrollTop = 0;
}

function drawTabs(row, isTurn) {
  const names = Object.keys(TURN_TABS);
  const pick = (name) => {
    tab = name;
    select(row.key);
    $("tabs").querySelector("[aria-selected=true]").focus();
  };
  const onkeydown = ({ key }) => {
    const step = { ArrowRight: 1, ArrowLeft: names.length - 1 }[key];
    if (step) pick(names[(names.indexOf(tab) + step) % names.length]);
  };
  const tabs = names.map((name) => make("button", TURN_TABS[name], {
    role: "tab", "aria-selected": name === tab, tabindex: name === tab ? 0 : -1,
    onclick: () => pick(name), onkeydown,
  }));
  $("tabs").replaceChildren(make("h3", spelled(row?.title ?? "")), ...(isTurn ? tabs : []));
}

const block = (label, change, content) =>
  make("div.block", { "data-change": change }, make("h4", label, change && make("span", change)), content);

async function renderDetails(key) {
  const { details } = await get("row", { id, key });
  return make("div", details.map(([label, text]) => text && block(label, "", code(text))));
}

async function renderRequest(turn, whole) {
  const { blocks, since, same } = await get("request", { id, turn, whole: whole || "" });
  const summary = since
    ? `Since ${since}: ${plural(blocks.length, "part")} new, changed or gone, ${count(same)} the same.`
    : "This is the first turn, so all of it is new.";
  const line = ([change, text]) => make("span.diff", { "data-change": change }, spelled(text) || " ");
  return make("div", !whole && make("p.hint", summary), blocks.map(({ label, text, change, lines }) =>
    block(label, whole || !since ? "" : change, lines && !whole ? make("pre", lines.map(line)) : code(text))));
}

function tell(...content) {
  $("outcome").replaceChildren(make("div.told", content));
}

async function decided({ resumed }) {
  if (!resumed) tell(make("p", "Decided. The run goes on when its program makes the same call again."));
  $("timeline").focus();
  await refresh();
}

async function saveCase() {
  try {
    const { file, agent, text, notes } = await post("case", { id });
    tell(make("p", "Saved. Correct it where the model was wrong, then run ", make("code", `kotto eval ${agent} ${file}`)),
      code(text), notes.map((note) => make("p.hint", note)));
  } catch (fault) {
    tell(make("p.error", fault.message));
  }
}
