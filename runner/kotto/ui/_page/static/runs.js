// The list of a journal's runs, with its filters.

import { $, badge, count, get, go, latestOnly, listbox, make, moment, place, reconcile } from "./common.js";

const PAGE = 100;
const begin = latestOnly();
const mark = listbox($("run-list"), (run, opens) => {
  // In a narrow window the run takes the list's place, so the arrow keys must not open it.
  if (opens || $("inspector").checkVisibility()) go({ run }, { replace: !opens });
});
let limit = PAGE, typing = 0, marked = "";

export async function refresh() {
  const isLatest = begin(), filters = Object.fromEntries(new FormData($("filters")));
  const { runs, more } = await get("runs", { ...filters, limit });
  if (!isLatest()) return;
  marked = place().run ?? document.getElementById("run-list-selected")?.key ?? marked;
  reconcile($("run-list"), runs, (run) => run.id, render);
  mark(marked);
  $("more").hidden = !more;
  $("no-runs").hidden = runs.length > 0;
  $("no-runs").textContent = Object.values(filters).some(Boolean)
    ? "No run passes these filters."
    : "There are no runs yet. Each message of the chat is one, and so is kotto run FILE --run-id ID.";
}

function render({ id, title, agent, owner, status, started, usage }) {
  const tokens = `${count(usage.input + usage.output)} tokens`;
  const facts = [agent, owner, tokens, usage.cost, title && id].filter(Boolean).join(" · ");
  return make("div.run", { role: "option" },
    make("span.title", title || id), badge(status), make("span.facts", facts), make("time", moment(started)));
}

// The regular refresh reports a server that has gone.
const refreshNow = () => refresh().catch(() => {});

$("filters").onsubmit = (event) => event.preventDefault();
$("filters").oninput = () => {
  limit = PAGE;
  clearTimeout(typing);
  typing = setTimeout(refreshNow, 100);
};
$("more").onclick = () => {
  limit += Math.max(PAGE, limit);
  refreshNow();
};
