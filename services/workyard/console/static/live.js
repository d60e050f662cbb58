// Keeps each [data-live] part up to date, in place, so that focus and scrolling stay.

import { parse, pause, request, whenVisible } from "./requests.js";

const INTERVAL = 2000;

// A row or a form is only ever updated from itself: a focused button never gets another target.
const identity = (node) =>
  `${node.nodeName} ${node.dataset?.key ?? ""} ${node.getAttribute?.("action") ?? ""}`;

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, identity);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(identity(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) update(kept, node);
    if (kept && kept === place) place = place.nextSibling;
    // Moving an element would take the focus from it.
    else if (kept && old.moveBefore) old.moveBefore(kept, place);
    else old.insertBefore(kept ?? node, place);
  }
}

// Rows must not move under someone who is choosing among them.
const isInUse = () =>
  document.querySelector("[data-live] input:checked, dialog[open]") || !getSelection().isCollapsed;

async function refresh() {
  const reply = await request(location.href);
  if (!reply.ok) throw new Error(reply.statusText);
  const page = await parse(reply);
  if (isInUse()) return;
  for (const part of document.querySelectorAll("[data-live]:not([data-live] *)")) {
    const fresh = page.getElementById(part.id);
    if (fresh) update(part, fresh);
  }
}

async function keepFresh() {
  let took = 0;
  while (document.querySelector("[data-live]")) {
    await pause(Math.max(INTERVAL, 10 * took)); // A slow search must not keep the database busy.
    await whenVisible();
    if (isInUse()) continue;
    const start = performance.now();
    const worked = await refresh().then(() => true, () => false);
    document.getElementById("stale").hidden = worked;
    took = worked ? performance.now() - start : 0;
  }
}

keepFresh();
