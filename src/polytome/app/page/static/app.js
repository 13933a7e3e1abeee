// The server holds the analysis and writes the page. This sends actions to it, and patches in what comes back.
"use strict";

const TOKEN = new URLSearchParams(location.search).get("token");
const PROGRESS_AFTER = 400; // milliseconds
const TYPING_PAUSE = 120;
const byId = (id) => document.getElementById(id);

let queue = Promise.resolve();
let newest = 0;
let running = 0;
let typing;
let lastTyped;
let copying; // aborts an upload

// Requests

async function post(path, body, query = {}) {
  const signal = body instanceof File ? (copying = new AbortController()).signal : null;
  const address = `${path}?${new URLSearchParams({ ...query, token: TOKEN })}`;
  const response = await fetch(address, { method: "POST", body, signal });
  if (!response.ok) throw new RangeError(await response.text(), { cause: response.status });
  return response;
}

function cancel() {
  copying?.abort();
  post("cancel");
}

function say(message) {
  byId("alert").textContent = message;
  byId("alert").hidden = !message;
}

/** Runs a request, with progress and a way to cancel if it takes long. */
async function working(request) {
  running += 1;
  const timer = setInterval(showProgress, PROGRESS_AFTER);
  try {
    await request();
  } catch (error) {
    if (error.name === "AbortError") return act("refresh");
    const gone = "Polytome has stopped. Run “polytome app” again to continue where you left off.";
    say(error instanceof RangeError ? error.message : gone);
    // A refused request has changed nothing, so what is on screen is still current.
    if ([400, 413].includes(error.cause) && !byId("app").hasAttribute("data-pending")) settle(newest);
  } finally {
    clearInterval(timer);
    running -= 1;
    if (!running) byId("progress").hidden = true;
  }
}

async function showProgress() {
  const text = await post("progress").then((response) => response.text(), () => "");
  byId("progress-text").textContent = text || "Working…";
  byId("progress").hidden = !running;
}

/** Changes go one at a time, and only the answer to the newest is shown. Until then the result is marked stale. */
function change(path, body, query) {
  const number = ++newest;
  say("");
  document.body.classList.add("stale");
  queue = queue.then(() => working(async () => show(await (await post(path, body, query)).text(), number)));
}

function show(html, number) {
  if (number !== newest) return;
  const template = document.createElement("template");
  template.innerHTML = html;
  const next = template.content.getElementById("app");
  const focused = document.activeElement;
  const region = focused.closest("aside, main");
  patch(byId("app"), next, next.hasAttribute("data-pending"));
  // The keyboard goes on from where it was, and not from the top of the page.
  if (focused !== document.activeElement) {
    const same = focused.isConnected ? focused : byId(focused.id);
    const near = byId(region?.id) ?? document.querySelector("main[tabindex], main button");
    (same && !same.disabled ? same : near)?.focus({ preventScroll: true });
  }
  settle(number);
}

function settle(number) {
  if (byId("app").hasAttribute("data-pending")) {
    working(async () => show(await (await post("result")).text(), number));
    return;
  }
  document.body.classList.remove("stale");
  const problem = document.querySelector("aside .problem");
  if (problem && problem.seen !== problem.textContent) reveal(problem);
}

function reveal(problem) {
  for (let fold = problem.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  problem.scrollIntoView({ block: "nearest" });
  problem.seen = problem.textContent;
}

function goToProblem() {
  const problem = document.querySelector("aside .problem");
  reveal(problem);
  const cause = problem.closest("form, section, details").querySelector("select, textarea, input:not([type=hidden])");
  (problem.querySelector("button") ?? cause)?.focus();
}

const act = (action, fields = []) => change("action", JSON.stringify({ action, fields }));

function upload(file, purpose) {
  if (!file) return;
  if (file.size > Number(document.body.dataset.largest)) act("too_large", [["title", file.name]]);
  else change("upload", file, { name: file.name, purpose });
}

function download({ download: what, format = "" }) {
  say("");
  queue.then(() => working(async () => {
    const response = await post("download", null, { what, format });
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await response.blob());
    link.download = decodeURIComponent(response.headers.get("X-File-Name"));
    link.click();
    URL.revokeObjectURL(link.href);
  }));
}

// Patching keeps the elements that stay, and so their focus, scrolling and half-typed text.

function patch(old, next, pending) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  if (pending && next.hasAttribute("data-awaits") && !next.firstElementChild) return;
  if (old.matches("datalist") && old.isEqualNode(next)) return;
  const wanted = next.value;
  const isNew = old.defaultValue !== next.defaultValue;
  const isLive = old.form?.hasAttribute("data-live");
  patchAttributes(old, next);
  patchChildren(old, next, pending);
  if (old.matches("[type=checkbox], [type=radio]")) {
    if (isLive) old.checked = old.defaultChecked;
  } else if (old.matches("select")) {
    if (isLive) old.value = wanted;
  } else if (old.matches("input, textarea") && isNew && !(old.type === "search" && old === document.activeElement)) {
    old.value = wanted;
  }
}

function patchAttributes(old, next) {
  if (next.hasAttribute("data-open") && !old.hasAttribute("data-open")) old.open = true;
  for (const { name } of [...old.attributes]) {
    if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function patchChildren(old, next, pending) {
  const wanted = [...next.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const named = new Map();
  for (const child of [...old.children].filter((child) => child.id)) {
    if (ids.has(child.id)) named.set(child.id, child);
    else child.remove();
  }
  let place = old.firstChild;
  const dropOne = () => ([place] = [place.nextSibling, place.remove()]);
  for (const node of wanted) {
    const match = node.id ? named.get(node.id) : !place?.id && place?.nodeName === node.nodeName && place;
    named.delete(node.id);
    if (!match) {
      old.insertBefore(node, place);
      if (node.nodeType === Node.ELEMENT_NODE) openFolds(node);
      continue;
    }
    while (place !== match && !place.id) dropOne();
    if (place === match) place = place.nextSibling;
    else old.insertBefore(match, place);
    patch(match, node, pending);
  }
  while (place) dropOne();
}

function openFolds(element) {
  for (const fold of [element, ...element.querySelectorAll("[data-open]")]) {
    if (fold.hasAttribute("data-open")) fold.open = true;
  }
}

// Events

function submit(form, button) {
  const fields = JSON.stringify([...new FormData(form, button), ["place", form.dataset.place ?? "top"]]);
  // Enter in a field gives both a change and a submission.
  if (form.sent?.fields === fields && form.sent.number === newest && form.hasAttribute("data-live")) return;
  act(form.dataset.action, JSON.parse(fields));
  form.sent = { fields, number: newest };
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu === except;
}

async function copy(button) {
  await navigator.clipboard.writeText(byId(button.dataset.copy).textContent);
  say("The script is copied.");
  setTimeout(say, 2000, "");
}

function insert(text) {
  const input = lastTyped?.isConnected ? lastTyped : document.querySelector(".settings > .control input[name=value]");
  input.value = `${input.value.trimEnd()} ${text}`.trimStart();
  input.focus();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button") ?? target.closest("tr[id]")?.querySelector("button");
  closeMenus(button ? null : target.closest(".menu"));
  if (target.id === "alert") say("");
  if (!button) return;
  const { action, fields, upload: purpose, accept = "" } = button.dataset;
  if (action) act(action, JSON.parse(fields));
  else if (purpose) Object.assign(byId("file"), { purpose, accept, value: "" }).click();
  else if (button.dataset.download) download(button.dataset);
  else if (button.dataset.copy) copy(button);
  else if (button.dataset.insert) insert(button.dataset.insert);
  else if (button.dataset.focus) byId(button.dataset.focus).focus();
  else if ("reveal" in button.dataset) goToProblem();
  else if (button.id === "cancel") cancel();
});

// A click on a coefficient's name leaves the focus in the half-written restriction, which is therefore not sent.
document.addEventListener("mousedown", (event) => event.target.closest("[data-insert]") && event.preventDefault());

document.addEventListener("focusin", ({ target }) => {
  if (target.matches(".settings > .control input[name=value]")) lastTyped = target;
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  submit(event.target, event.submitter);
});

document.addEventListener("change", ({ target }) => {
  if (target.id === "file") upload(target.files[0], target.purpose ?? "open");
  else if (target.form?.matches("[data-live]:not([data-typing])")) submit(target.form);
});

document.addEventListener("input", ({ target }) => {
  if (!target.form?.hasAttribute("data-typing")) return;
  clearTimeout(typing);
  typing = setTimeout(() => submit(target.form), TYPING_PAUSE);
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, input:not([type=checkbox], [type=radio])");
  if (event.key === "Escape") {
    event.target.closest(".menu")?.querySelector("summary").focus();
    closeMenus();
    if (!byId("progress").hidden) cancel();
  } else if (event.key === "Enter" && isTyping && event.target.form.hasAttribute("data-live")) {
    event.preventDefault();
    submit(event.target.form);
  } else if ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z" && !isTyping) {
    event.preventDefault();
    byId(event.shiftKey ? "redo" : "undo")?.click();
  }
});

document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  upload(event.dataTransfer.files[0], "open");
});

// Another tab may have changed the analysis, or another program the file.
document.addEventListener("visibilitychange", () => document.hidden || act("refresh"));

openFolds(byId("app"));
if (byId("app").hasAttribute("data-opening")) act("refresh");
else settle(newest);
