// What all parts of the page use: making elements, asking the server, and the address.

export const $ = (id) => document.getElementById(id);

// Text only ever becomes a text node. The page's policy forbids every way to parse markup.
export function make(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat()) {
    if (child === null || child === undefined || child === false || child === "") continue;
    if (child instanceof Node || typeof child !== "object") element.append(child);
    else for (const [name, value] of Object.entries(child)) {
      if (typeof value === "function") element[name] = value;
      else element.setAttribute(name, value);
    }
  }
  return element;
}

// Spells out characters that would be invisible, or would reorder what is around them.
export const spelled = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (found) =>
    found.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`));

export const code = (text) => make("pre", spelled(text));
export const badge = (status) => make("span.badge", { "data-status": status }, status);

// Shows items, and keeps the elements of those that have not changed, with their focus and input.
export function reconcile(parent, items, keyOf, render) {
  const old = new Map([...parent.children].map((child) => [child.key, child]));
  const wanted = items.map((item) => {
    const key = keyOf(item), version = JSON.stringify(item), kept = old.get(key);
    if (kept?.version !== version) return Object.assign(render(item), { key, version });
    old.delete(key);
    return kept;
  });
  for (const child of old.values()) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

// Makes a list selectable by pointer and keys. Returns a function that marks the selected item.
export function listbox(list, choose) {
  let selected = null;
  list.onclick = ({ target }) => {
    const item = target.closest("[role=option]");
    if (item) choose(item.key, true);
  };
  list.onkeydown = (event) => {
    const items = [...list.children], at = items.indexOf(selected);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -1e9, End: 1e9, Enter: 0 };
    if (!(event.key in steps) || !items.length) return;
    event.preventDefault();
    const item = items[Math.max(0, Math.min(items.length - 1, at + steps[event.key]))];
    mark(item.key);
    item.scrollIntoView({ block: "nearest" });
    choose(item.key, event.key === "Enter");
  };
  function mark(key) {
    selected?.removeAttribute("aria-selected");
    selected?.removeAttribute("id");
    selected = [...list.children].find((item) => item.key === key);
    selected?.setAttribute("aria-selected", "true");
    selected?.setAttribute("id", `${list.id}-selected`);
    list.setAttribute("aria-activedescendant", selected?.id ?? "");
    return selected;
  }
  return mark;
}

export async function request(path, { method, body } = {}) {
  const response = await fetch(path, {
    method: method ?? (body ? "POST" : "GET"),
    headers: body ? { "Content-Type": "application/json" } : {},
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("kotto ui does not answer. Start it again, and open the address that it prints.");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

export const get = async (name, query) =>
  (await request(`api/${name}?${new URLSearchParams(query)}`)).json();
export const post = async (name, body) => (await request(`api/${name}`, { body })).json();

// Returns a function that tells whether a request is still the latest of its kind.
export function latestOnly() {
  let latest = 0;
  return () => {
    const own = ++latest;
    return () => own === latest;
  };
}

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function address(changes) {
  const fields = Object.entries({ ...place(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields)}`;
}

export function go(changes, { replace = false } = {}) {
  if (replace) location.replace(address(changes));
  else location.hash = address(changes);
}

export const newId = () => crypto.randomUUID().slice(-12);
export const count = (number) => (number ?? 0).toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 100 ? `${seconds.toFixed(1)} s` : `${(seconds / 60).toFixed(1)} min`;
}

export function moment(seconds) {
  const time = new Date(seconds * 1000);
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
}
