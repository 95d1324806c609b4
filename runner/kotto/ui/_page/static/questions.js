// The card on which a waiting call is approved, edited, declined or given its result.

import { code, make, post, spelled } from "./common.js";

const ASKS = {
  approval: "needs approval",
  result: "waits for its result",
  outcome: "was cut off, and nobody knows whether it took effect",
};
const FIELDS = {
  edit: ["Arguments, as JSON", "Run with these"],
  decline: ["Reason, for the model (optional)", "Decline the call"],
  result: ["Result, as JSON", "Give this result"],
};

export function question(run, call, onDecided) {
  const error = make("p.error", { role: "alert", hidden: "" }), controls = make("div");
  const card = make("div.question", { role: "group", "aria-label": `Waiting call ${call.name}` },
    make("p", make("code", spelled(call.name)), ` ${ASKS[call.needs]}`),
    code(call.arguments), call.terms && make("p.hint", spelled(call.terms)), controls, error);

  async function decide(verdict, text = "") {
    if (card.ariaBusy === "true") return;
    card.ariaBusy = "true";
    try {
      await onDecided(await post("decide", { id: run, call: call.id, verdict, text }));
    } catch (fault) {
      Object.assign(error, { textContent: fault.message, hidden: false });
    }
    card.ariaBusy = "false";
  }

  const button = (kind, label, onclick) => make(`button${kind}`, { type: "button", onclick }, label);

  function offer() {
    const again = call.needs === "approval" ? "Approve" : "Run again";
    controls.replaceChildren(make("div.buttons",
      call.needs !== "approval" && button(".primary", "Give result…", () => ask("result")),
      button(call.needs === "approval" ? ".primary" : "", again, () => decide("approve")),
      button("", "Edit…", () => ask("edit")),
      button("", "Decline…", () => ask("decline"))));
  }

  function ask(verdict) {
    const [label, action] = FIELDS[verdict];
    const field = make("textarea", { spellcheck: "false" }, verdict === "edit" && spelled(call.arguments));
    const cancel = () => {
      offer();
      error.hidden = true;
      controls.querySelector("button").focus();
    };
    field.onkeydown = (event) => {
      if (event.key === "Escape") cancel();
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) decide(verdict, field.value);
    };
    controls.replaceChildren(make("label", label, field), make("div.buttons",
      button(".primary", action, () => decide(verdict, field.value)), button("", "Cancel", cancel)));
    field.focus();
  }

  offer();
  return card;
}
