// Drives the real `@ag-ui/client` and `ai` packages: a command on each line in, its result out.
// Both are described in the same terms, so that one test serves the two protocols.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(`${process.argv[2]}/`);
const { HttpAgent } = require("@ag-ui/client");
const ai = require("ai");

let warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {};

class AgUi {
  constructor({ url, thread, headers }) {
    this.agent = new HttpAgent({ url: `${url}/ag-ui`, threadId: thread, headers });
    this.events = [];
    this.agent.subscribe({ onEvent: ({ event }) => void this.events.push(event) });
  }

  async run(parameters) {
    [this.events, this.fault] = [[], null];
    await this.agent.runAgent(parameters).catch((error) => (this.fault = error.message));
  }

  send(text, id, image) {
    const picture = { type: "image", source: { type: "data", value: image, mimeType: "image/png" } };
    this.agent.addMessage({ id, role: "user", content: image ? [{ type: "text", text }, picture] : text });
    return this.run();
  }

  again() { return this.run(); }
  catchUp() { return this.run(); }
  leave() { this.agent.abortRun(); }

  decide(...payloads) {
    const resume = this.agent.pendingInterrupts.map(({ id }, at) =>
      ({ interruptId: id, status: "resolved", payload: payloads[at] }));
    return this.run({ resume });
  }

  view() {
    const { messages, pendingInterrupts } = this.agent, last = this.events.at(-1);
    const result = (id) => messages.find((each) => each.toolCallId === id);
    const calls = messages.flatMap((each) => each.toolCalls ?? []).map(({ id, function: made }) => ({
      name: made.name, arguments: JSON.parse(made.arguments),
      status: pendingInterrupts.some((each) => each.toolCallId === id) ? "asked" : result(id)?.metadata.status ?? "open",
      result: result(id)?.content,
    }));
    const said = messages.filter((each) => each.role !== "tool" && each.content);
    const error = this.fault ?? (last?.type === "RUN_ERROR" ? last.message : null);
    return {
      said: said.map(({ content }) => content[0].text ?? content), calls, error,
      status: error ? "failed" : last?.metadata?.status, raw: messages, events: this.events,
    };
  }
}

class Vercel {
  constructor({ url, thread, headers }) {
    Object.assign(this, { api: `${url}/vercel`, thread, headers, events: [] });
    const state = {
      messages: [], status: "ready",
      pushMessage: (message) => state.messages.push(structuredClone(message)),
      replaceMessage: (at, message) => (state.messages[at] = structuredClone(message)),
      snapshot: (value) => structuredClone(value),
    };
    this.chat = new (class extends ai.AbstractChat {})({
      id: thread, state,
      transport: new ai.DefaultChatTransport({ api: this.api, headers }),
      onData: (part) => this.events.push(part),
    });
  }

  send(text, id, image) {
    const picture = { type: "file", mediaType: "image/png", url: `data:image/png;base64,${image}` };
    return this.chat.sendMessage({ id, parts: [{ type: "text", text }, ...(image ? [picture] : [])] });
  }

  again() { return this.chat.regenerate(); }
  leave() { return this.chat.stop(); }

  async catchUp() {
    const response = await fetch(`${this.api}/${encodeURIComponent(this.thread)}`, { headers: this.headers });
    const messages = await response.json();
    this.chat.messages = messages.length ? await ai.validateUIMessages({ messages }) : [];
    await this.chat.resumeStream();
  }

  async decide(...payloads) {
    const asked = this.parts().filter((part) => part.state === "approval-requested");
    for (const [at, { approval, toolCallId }] of asked.entries()) {
      const payload = payloads[at];
      if ("result" in payload) await this.chat.addToolOutput({ toolCallId, output: payload.result });
      else await this.chat.addToolApprovalResponse({ id: approval.id, ...payload });
    }
    this.wouldSend = ai.lastAssistantMessageIsCompleteWithApprovalResponses(this.chat);
    await this.chat.sendMessage();
  }

  parts() { return this.chat.messages.flatMap((message) => message.parts); }

  view() {
    const states = {
      "output-available": "done", "output-error": "failed", "output-denied": "declined",
      "approval-requested": "asked", "input-available": "open",
    };
    const { messages, error, lastMessage } = this.chat;
    const calls = this.parts().filter(ai.isToolUIPart).map((part) => ({
      name: ai.getToolName(part), arguments: part.input, status: states[part.state],
      result: part.errorText ?? JSON.stringify(part.output),
    }));
    const said = this.parts().filter((part) => part.type === "text" && !part.providerMetadata?.kotto.withdrawn);
    // With either of these, `useChat` sends a request by itself.
    const loops = [
      ai.lastAssistantMessageIsCompleteWithApprovalResponses, ai.lastAssistantMessageIsCompleteWithToolCalls,
    ].some((test) => test({ messages }));
    return {
      said: said.map((part) => part.text), calls, error: error?.message ?? null, loops, wouldSend: this.wouldSend,
      status: error ? "failed" : lastMessage?.metadata?.status, raw: messages, events: this.events,
    };
  }
}

const clients = new Map();
for await (const line of createInterface({ input: process.stdin })) {
  const { client: id, method, args, waits } = JSON.parse(line);
  try {
    if (method === "open") clients.set(id, new ({ "ag-ui": AgUi, vercel: Vercel }[args[0]])(args[1]));
    const client = clients.get(id);
    if (!["open", "look", "wait"].includes(method)) client.pending = client[method](...args);
    if (waits) await client.pending;
    console.log(JSON.stringify({ ...client.view(), warnings }));
  } catch (error) {
    console.log(JSON.stringify({ crash: error.stack }));
  }
  warnings = [];
}
